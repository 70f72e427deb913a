//! The `weir` command.

fn main() -> std::process::ExitCode {
    weir::main(weir::Registry::new())
}
