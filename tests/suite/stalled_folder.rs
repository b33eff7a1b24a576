//! A trace folder that hangs does not hang the job, and costs no call.

use std::fs;
use std::time::Duration;

use iotrace_tests::{Job, Program, Report, Running, Sandbox, Signal, product, workloads};

/// Far below the sum of the waits that these tests rule out.
const LIMIT: Duration = Duration::from_secs(30);

/// `mount` shows `back`, in namespaces of its own, and hangs while `back/HANG` exists.
struct Folder<'a> {
    sandbox: &'a Sandbox,
    server: Running,
}

impl<'a> Folder<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        let flags = ["-I/usr/include/fuse3", "-lfuse3"];
        let program = Program::new("workloads/stallfs.c").flags(flags).build();
        ["back", "mount"].iter().for_each(|name| fs::create_dir(sandbox.path(name)).unwrap());
        let job = sandbox.job("unshare").untraced().args(["--map-root-user", "--mount"]);
        let server =
            job.arg(program).args(["-f", "mount"]).env("BACK", sandbox.path("back")).spawn();
        server.wait_until("the mount", || sandbox.path("back/COUNT").exists());
        Self { sandbox, server }
    }

    fn enter(&self) -> Job {
        let job = self.sandbox.job("nsenter").untraced().time_limit(LIMIT);
        job.args(["--target", &self.server.id().to_string(), "--user", "--mount"])
            .args(["--preserve-credentials", "env", "--chdir"])
            .arg(self.sandbox.dir())
    }

    fn traced(&self, output: &str) -> Job {
        let preload = format!("LD_PRELOAD={}", product::library().display());
        self.enter().env("IOTRACE_OUTPUT", output).arg(preload)
    }

    /// Ends the hang, and analyzes.
    fn report(&self) -> Report {
        fs::remove_dir(self.sandbox.path("back/HANG")).unwrap();
        let job =
            self.enter().arg(product::iotrace()).args(["analyze", "--json", "mount/trace.bin"]);
        Report::new(job.succeed().json(), self.sandbox.dir().to_owned())
    }
}

#[test]
fn a_folder_that_hangs_during_the_job_holds_back_neither_calls_nor_signals() {
    let sandbox = Sandbox::new();
    let folder = Folder::new(&sandbox);
    // More than the spool could hold call by call.
    let job = folder.traced("mount/trace.bin").arg(workloads::writer()).args(["stall", "2000000"]);
    let running = job.spawn();
    running.wait_until("the writes", || sandbox.path("ready").exists());
    running.signal(Signal::TERM);
    let finished = running.wait().expect_code(0);
    assert!(
        finished.stderr.contains("stalled") && finished.stderr.lines().count() == 1,
        "{finished}"
    );
    let report = folder.report();
    assert_eq!(report.count("out.dat", "posix", "writes"), 2_000_000);
    assert_eq!(report["job"]["complete"], true);
    assert!(report["warnings"].to_string().contains("stalled"), "{}", report["warnings"]);
}

#[test]
fn the_commands_of_a_script_do_not_each_wait_for_a_hung_folder() {
    let sandbox = Sandbox::new();
    let folder = Folder::new(&sandbox);
    fs::create_dir(sandbox.path("back/HANG")).unwrap();
    fs::write(sandbox.path("in.dat"), "x").unwrap();
    let script = "for i in $(seq 40); do cat in.dat; done";
    assert_eq!(folder.traced("mount").args(["sh", "-c", script]).succeed().stdout.len(), 40);
    let report = folder.report();
    assert_eq!(report.count("in.dat", "posix", "opens"), 40);
    assert!(report["warnings"].to_string().contains("stalled"), "{}", report["warnings"]);
}

#[test]
fn a_hung_folder_does_not_hang_a_job_on_an_old_kernel() {
    let sandbox = Sandbox::new();
    let folder = Folder::new(&sandbox);
    let job = folder.enter().env("IOTRACE_OUTPUT", "mount/trace.bin");
    let job = job.arg(Program::new("programs/old_kernel.c").build()).arg("env");
    let job = job.arg(format!("LD_PRELOAD={}", product::library().display()));
    fs::write(sandbox.path("in.dat"), "x").unwrap();
    // The substitution ends only when every copy of its pipe is closed.
    let script = "cat in.dat; mkdir back/HANG; echo $(cat in.dat 7>&1 300>&1)";
    assert_eq!(job.args(["bash", "-c", script]).succeed().stdout, "xx\n");
    assert_eq!(folder.report().count("in.dat", "posix", "opens"), 2);
}

#[test]
fn iotrace_run_starts_and_ends_a_job_whose_folder_hangs() {
    let sandbox = Sandbox::new();
    let folder = Folder::new(&sandbox);
    fs::create_dir(sandbox.path("back/HANG")).unwrap();
    fs::write(sandbox.path("in.dat"), "x").unwrap();
    // The pipe ends only when nothing that is left behind holds it.
    let script = r#"set -o pipefail; "$0" run -o mount -- sh -c 'cat in.dat; exit 3' 2>&1 | cat"#;
    let job = folder.enter().args(["bash", "-c", script]).arg(product::iotrace());
    let finished = job.run().expect_code(3);
    assert!(
        finished.stdout.starts_with('x') && finished.stdout.contains("does not answer"),
        "{finished}"
    );
    assert!(finished.stdout.ends_with("iotrace collect mount\n"), "{finished}");
    assert_eq!(folder.report().count("in.dat", "posix", "opens"), 1);
    folder.enter().arg(product::iotrace()).args(["collect", "mount"]).succeed();
}

#[test]
fn iotrace_run_passes_signals_on_while_the_folder_hangs() {
    let sandbox = Sandbox::new();
    let folder = Folder::new(&sandbox);
    let script = "trap 'echo >>warned' TERM; trap 'exit 4' USR1; mkdir back/HANG; : >ready
        while :; do sleep 0.05; done";
    let job = folder.enter().arg(product::iotrace()).args(["run", "-o", "mount/trace.bin", "--"]);
    let running = job.args(["sh", "-c", script]).spawn();
    running.wait_until("the hang", || sandbox.path("ready").exists());
    running.signal(Signal::TERM);
    running.wait_until("the handler", || sandbox.path("warned").exists());
    running.signal(Signal::USR1);
    let finished = running.wait().expect_code(4);
    assert!(finished.stderr.contains("iotrace collect mount/trace.bin"), "{finished}");
    assert_eq!(folder.report().count("warned", "posix", "writes"), 1);
}
