//! `weir completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::terminal::print;
use crate::cli::failure::Failure;

/// Print a script that completes weir's commands and options
#[derive(clap::Args)]
#[command(after_help = "\
bash: weir completions bash > ~/.local/share/bash-completion/completions/weir
zsh:  weir completions zsh > DIR/_weir, for a DIR in $fpath
fish: weir completions fish > ~/.config/fish/completions/weir.fish")]
pub(crate) struct Args {
    /// The shell that will read it
    shell: Shell,
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    // The generator would panic on a closed stdout.
    let mut script = Vec::new();
    let mut command = super::Command::command();
    clap_complete::generate(args.shell, &mut command, "weir", &mut script);
    print(String::from_utf8_lossy(&script))
}
