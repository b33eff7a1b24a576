//! The rule `slow-exchange`.

use super::support::loss::{Loss, Worst};
use super::support::mpi::MpiIo;
use super::support::{NOISE, words};
use super::{Case, Draft, Ledger};
use crate::analysis::collective::{Series, file_of};
use crate::model::{Bytes, Object, Op, seconds};
use crate::report::Layer;
use crate::text;

rule! {
    /// The MPI library's own work in a collective outweighs the I/O.
    ///
    /// All ranks have arrived and none is reading or writing: the library is working through
    /// datatypes and sending data to the aggregators. Its cost grows with the number of pieces in
    /// the file views, so tiny pieces are the usual cause.
    ///
    /// **Fires when** most of a file's collective reads, writes or `MPI_File_set_view` calls, by
    /// number or by bytes, spend longer in the library than their bytes need at 500 MB/s. That
    /// excess must be more than the busiest rank's I/O. With views of pieces below 256 B, a quarter
    /// of the I/O time is enough.
    ///
    /// **Seconds** are the time in the library, less what the bytes need at 1 GB/s.
    ///
    /// **To fix it**, give each rank larger contiguous pieces of the file. If they are already
    /// large, raise the collective buffer (`cb_buffer_size`, or `io_ompio_bytes_per_agg` for OMPIO)
    /// so that there are fewer rounds, and check the network.
    "slow-exchange"
}

/// Below this size the work on a piece outweighs copying it.
pub const TINY_PIECE: Bytes = 4096;

/// The share of the time allowed for its bytes that an exchange usually takes.
const USUAL: f64 = 0.5;

fn check(case: &Case, ledger: &mut Ledger) -> Option<Draft> {
    let (mut loss, mut worst) = (Loss::default(), Worst::default());
    for (at, series) in
        case.series().filter(|(_, s)| matches!(s.call.op(), Op::Read | Op::Write | Op::View))
    {
        let excess = seconds(series.slow.rest) - ledger.rest_claimed(at);
        let rest = seconds(series.all.rest) - ledger.rest_claimed(at);
        let io = seconds(series.all.io);
        let outweighs = excess > io || (has_tiny_pieces(case, series) && rest > io / 4.0);
        if series.is_mostly(&series.slow) && excess > 0.0 && outweighs {
            let lost = ledger.claim_rest(at, series.all.rest) - (rest - excess) * USUAL;
            loss.add_group(case, series.object, series.slow.span, lost);
            worst.offer(series, lost);
        }
    }
    let series = worst.get()?;
    let file = file_of(case.run, series.object);
    let mut evidence = vec![format!(
        "{} moved {}, {}.",
        text::plural(series.all.count, "call"),
        text::bytes(series.all.bytes),
        words::when(series.all.span),
    )];
    evidence.extend(case.view_evidence(file));
    evidence.extend(case.hint_evidence(file, "cb_buffer_size"));
    Some(Draft {
        summary: format!(
            "{}{} spent {} in the MPI library after all ranks had arrived, against {} of I/O.",
            series.call.name(),
            case.on(series.object),
            words::time(series.all.rest),
            words::time(series.all.io),
        ),
        evidence,
        advice: advice(case, series),
        layer: Some(Layer::MpiIo),
        floor: if has_tiny_pieces(case, series) { NOISE / 5.0 } else { NOISE },
        loss,
        ..Draft::default()
    })
}

pub fn has_tiny_pieces(case: &Case, series: &Series) -> bool {
    let Object::MpiFile(file) = series.object else { return false };
    case.run.mpi_file(file).views.iter().any(|view| (1..TINY_PIECE / 16).contains(&view.piece))
}

fn advice(case: &Case, series: &Series) -> String {
    let file = file_of(case.run, series.object);
    if let Some(view) = case.view(file).filter(|view| view.piece < TINY_PIECE) {
        let piece = text::bytes(view.piece);
        return format!(
            "Lay the file out so that a rank's pieces are 64 KiB or more, not {piece}: for example, one block for each rank."
        );
    }
    if series.call.op() == Op::View {
        return "Build the file type from fewer, larger blocks, and set the view once.".to_owned();
    }
    let buffer = case.hint(file, "cb_buffer_size").and_then(|size| size.parse::<u64>().ok());
    let larger = buffer.unwrap_or(0).saturating_mul(4).max(64 << 20);
    let setting = match case.mpi_io(file) {
        MpiIo::Ompio => format!("run with --mca io_ompio_bytes_per_agg {larger}"),
        MpiIo::Cray if case.file_system(file) == "lustre" => {
            "create the file with larger stripes (the hint striping_unit), which Cray MPICH takes as its buffer size".to_owned()
        }
        MpiIo::Cray => format!("set MPICH_MPIIO_HINTS='*:cb_buffer_size={larger}'"),
        MpiIo::Romio | MpiIo::Unknown => format!("set the hint cb_buffer_size={larger}"),
    };
    format!(
        "Make fewer rounds of exchange: {setting}. If the datatype in memory has many small pieces, pack it first."
    )
}
