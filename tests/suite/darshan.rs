//! The Darshan export, in the hands of PyDarshan and Drishti.

use iotrace_tests::{Mpi, Sandbox, product, workloads};

/// Prints what PyDarshan finds for `out.dat`, and in the heatmaps.
const TOTALS: &str = r#"
import json, darshan
log = darshan.DarshanReport("job.darshan")
(file,) = [key for key, name in log.name_records.items() if name.endswith("/out.dat")]
def counter(module, name):
    table = log.records[module].to_df()["counters"]
    return int(table[name][table["id"] == file].sum())
def dxt(module):
    records = [record for record in log.records[module] if record["id"] == file]
    return sum(call["length"] for record in records for call in record["write_segments"])
print(json.dumps({
    "ranks": log.metadata["job"]["nprocs"],
    "posix": [counter("POSIX", "POSIX_WRITES"), counter("POSIX", "POSIX_BYTES_WRITTEN"), dxt("DXT_POSIX")],
    "mpiio": [counter("MPI-IO", "MPIIO_COLL_WRITES"), counter("MPI-IO", "MPIIO_BYTES_WRITTEN"), dxt("DXT_MPIIO")],
    "stdio": int(log.records["STDIO"].to_df()["counters"]["STDIO_BYTES_WRITTEN"].sum()),
    "heat": int(log.heatmaps["MPIIO"].to_df(ops=["write"]).to_numpy().sum()),
}))
"#;

#[test]
fn pydarshan_and_drishti_read_an_exported_job() {
    let (sandbox, python) = (Sandbox::new(), product::python_tool("python"));
    let planted = workloads::planted(Mpi::Mpich);
    // Rank 0 also runs a helper that writes five bytes through stdio.
    let script = r#"[ "$PMI_RANK" != 0 ] || awk 'BEGIN { print "note" > "note.txt" }'; exec "$@""#;
    let job = sandbox.mpirun(Mpi::Mpich, 2, "sh").args(["-c", script, "sh"]);
    job.arg(planted).args(["healthy", "out.dat"]).succeed();
    sandbox.iotrace(["export", "trace.bin", "--format", "darshan", "-o", "job.darshan"]).succeed();

    let (traced, logged) = (sandbox.report(), sandbox.report_of(["job.darshan"]));
    let found = sandbox.job(&python).untraced().args(["-c", TOTALS]).succeed().json();
    for layer in ["posix", "mpiio"] {
        let [writes, bytes] =
            ["writes", "bytes_written"].map(|it| traced.count("out.dat", layer, it));
        assert!(bytes > 0);
        assert_eq!(found[layer], serde_json::json!([writes, bytes, bytes]), "{layer}");
        assert_eq!(logged.file("out.dat")[layer]["bytes_written"], bytes, "{layer}");
    }
    assert_eq!((&found["ranks"], &found["stdio"]), (&2.into(), &5.into()));
    assert_eq!(found["heat"], found["mpiio"][1]);

    let summary = ["-m", "darshan", "summary", "job.darshan", "--output", "summary.html"];
    sandbox.job(&python).untraced().args(summary).succeed();
    let page = std::fs::read_to_string(sandbox.path("summary.html")).unwrap();
    assert!(page.contains("Heat Map: HEATMAP MPIIO"));

    // With no PATH it cannot ask this machine's Slurm about the job.
    let drishti = sandbox.job(product::python_tool("drishti")).untraced().env("PATH", "/nowhere");
    assert!(drishti.arg("job.darshan").succeed().stdout.contains("collective"));
}
