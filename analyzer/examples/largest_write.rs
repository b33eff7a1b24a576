//! Prints each rank's largest write, and what the report found.

use iotrace::model::{Event, Op, Scope};
use iotrace::{read, text};

fn main() -> Result<(), read::Error> {
    let paths = Vec::from_iter(std::env::args_os().skip(1).map(Into::into));
    let run = read::open(&paths, &read::Options::default())?;

    for id in run.process_ids() {
        let Some(rank) = run.process(id).rank else { continue };
        let mut largest = 0;
        run.stream(id, &mut |event: &Event, _inside: &[Scope]| {
            if event.call.op() == Op::Write {
                largest = largest.max(event.bytes);
            }
        });
        println!("rank {rank}: {}", text::bytes(largest));
    }

    for finding in iotrace::analyze(&run).findings {
        println!("{:.1} s lost: {}", finding.seconds, text::printable(&finding.summary));
    }
    Ok(())
}
