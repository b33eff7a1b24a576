//! The `analyze` command, which is short for `iotrace analyze`.

fn main() -> std::process::ExitCode {
    iotrace::cli::analyze()
}
