//! The `iotrace` command.

fn main() -> std::process::ExitCode {
    iotrace::cli::iotrace()
}
