//! Numbers and series in few columns.

use std::collections::VecDeque;

use ratatui::style::Stylize;
use ratatui::text::Span;

/// Three digits at most, as in `9.87G`. Zero is faint, so that the rest stands out.
pub(super) fn count(value: f64) -> Span<'static> {
    let scales = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let reached = scales
        .into_iter()
        .find(|(scale, _)| value >= scale * 0.9995);
    let (scale, prefix) = reached.unwrap_or((1.0, ""));
    match value / scale {
        ..0.05 => "0".dim(),
        small @ ..9.995 if scale > 1.0 => format!("{small:.2}{prefix}").into(),
        middling @ ..99.95 => format!("{middling:.1}{prefix}").into(),
        large => format!("{large:.0}{prefix}").into(),
    }
}

/// The newest `width` samples, scaled to their peak. A queue of few packets is not scaled up to
/// full height.
pub(super) fn sparkline(series: &VecDeque<f64>, width: usize) -> String {
    const BARS: [char; 8] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇'];
    let shown = series.iter().skip(series.len().saturating_sub(width));
    let peak = shown.clone().copied().fold(8.0, f64::max);
    let bar = |&value: &f64| match value {
        ..0.05 => BARS[0],
        // Seven eighths at most, so that the rows stay apart.
        _ => BARS[((value / peak * 7.0).round() as usize).clamp(1, 7)],
    };
    shown.map(bar).collect()
}
