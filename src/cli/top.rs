//! `weir top`.

mod history;
mod view;

use std::io::{self, IsTerminal, stdout};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use ratatui::Terminal;
use ratatui::prelude::TermionBackend;
use ratatui::termion::event::Key;
use ratatui::termion::input::TermRead;
use ratatui::termion::raw::IntoRawMode;
use ratatui::termion::screen::IntoAlternateScreen;
use weir_controller::control::{Client, Control, Snapshot};
use weir_scenario::quantity;
use weir_wire::Span;

use self::view::View;
use super::control::ConnectArgs;
use crate::cli::failure::Failure;

/// How soon a signal or a change of size is noticed.
const REDRAW: Duration = Duration::from_millis(200);

/// Watch a running switch or a live run
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    connect: ConnectArgs,
    /// The time between samples, 50ms to 1min
    #[arg(long, value_name = "TIME", default_value = "250ms", value_parser = interval)]
    interval: Duration,
}

fn interval(text: &str) -> Result<Duration, String> {
    let span = quantity::span(text).map_err(|invalid| invalid.to_string())?;
    match (Span::from_millis(50)..=Span::from_secs(60)).contains(&span) {
        true => Ok(Duration::from_nanos(span.as_nanos())),
        false => Err("write a time from 50ms to 1min".into()),
    }
}

enum Event {
    Key(Key),
    Sample(PathBuf, Snapshot),
    Trouble(String),
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    if !stdout().is_terminal() {
        return Err(Failure::input(
            "weir top draws on a terminal, and stdout is none; for a file or a pipe use \
             `weir ctl` or `weir ctl --json`, and over SSH use `ssh -t`",
        ));
    }
    let client = args.connect.find()?;
    let stop = weir_ports::stop_on_signal().map_err(Failure::other)?;
    let (sender, events) = mpsc::sync_channel(16);
    let keys = sender.clone();
    thread::spawn(move || {
        let mut pressed = io::stdin().keys().flatten();
        pressed.try_for_each(|key| keys.send(Event::Key(key)).map_err(drop))
    });
    thread::spawn(move || sample(&args, client, &sender));
    show(&events, stop).map_err(|cause| Failure::other(format!("cannot draw: {cause}")))
}

/// Runs on its own thread, so that a switch that does not answer cannot freeze the keys.
fn sample(args: &Args, mut client: Option<Client>, events: &SyncSender<Event>) {
    loop {
        let event = match client.as_mut().map(|c| (c.snapshot(), c.path().to_owned())) {
            Some((Ok(snapshot), path)) => Event::Sample(path, snapshot),
            failed => {
                // The next run has another socket.
                client = args.connect.find().ok().flatten().or(client);
                Event::Trouble(match failed {
                    Some((Err(cause), path)) if path.exists() => cause.to_string(),
                    _ => "waiting for a switch or run".into(),
                })
            }
        };
        if events.send(event).is_err() {
            return;
        }
        thread::sleep(args.interval);
    }
}

/// Each layer around stdout undoes its work when it is dropped, however this returns.
fn show(events: &Receiver<Event>, stop: &AtomicBool) -> io::Result<()> {
    let screen = stdout().into_raw_mode()?.into_alternate_screen()?;
    let mut terminal = Terminal::new(TermionBackend::new(screen))?;
    let mut view = View::default();
    while !stop.load(Ordering::Relaxed) {
        terminal.draw(|frame| view.draw(frame))?;
        match events.recv_timeout(REDRAW) {
            Ok(Event::Key(Key::Char('q') | Key::Esc | Key::Ctrl('c'))) => break,
            Ok(Event::Key(key)) => view.press(key),
            Ok(Event::Sample(path, snapshot)) => view.record(path, snapshot),
            Ok(Event::Trouble(cause)) => view.trouble = Some(cause),
            Err(_) => {}
        }
    }
    Ok(())
}
