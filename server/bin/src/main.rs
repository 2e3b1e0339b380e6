//! The `picnicd` command.

fn main() -> std::process::ExitCode {
    picnicd::main()
}
