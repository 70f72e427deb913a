//! Weir with a protocol and a queue of its own. `docs/extending.md` walks through it.

mod drain;
mod round_robin;

fn main() -> std::process::ExitCode {
    let registry = weir::Registry::new()
        .with(&drain::PROTOCOL)
        .with(&drain::METER)
        .with(&round_robin::QUEUE);
    weir::main(registry)
}
