//! Colours and symbols. A transport keeps both wherever it is drawn.

/// The colour of text, which a dark page changes.
const INK: &str = "currentColor";

/// Okabe and Ito's palette, which stays distinct under colour blindness. Its yellow is darkened to
/// show on white.
const PALETTE: [(Option<u32>, Shape); 8] = [
    (Some(0x0072b2), Shape::Square),
    (Some(0xd55e00), Shape::Circle),
    (Some(0x009e73), Shape::Up),
    (Some(0xcc79a7), Shape::Down),
    (Some(0xe69f00), Shape::Diamond),
    (Some(0x56b4e9), Shape::Diamond),
    (None, Shape::Circle),
    (Some(0xb3a800), Shape::Down),
];
/// The symbols of transports and then of schedulers, in the order of the registry.
const SYMBOLS: [Shape; 15] = {
    use Shape::{Circle, Diamond, Down, Square, Up};
    [
        Circle, Square, Diamond, Down, Up, Diamond, Down, Circle, Up, Square, Down, Up, Circle,
        Diamond, Circle,
    ]
};
/// For a mixture of transports, or one without a colour.
const OTHER: u32 = 0x7f7fa8;
const GREY: u32 = 0x8a9099;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Circle,
    Square,
    Diamond,
    Up,
    Down,
    Cross,
    Tick,
}

/// The colour, dashes and symbol of a series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pen {
    /// Ink, if none.
    rgb: Option<u32>,
    pub(crate) shape: Shape,
    pub(crate) dashes: &'static str,
    pub(crate) opacity: f64,
}

impl Pen {
    /// For what is not a transport's own, such as a baseline.
    pub const REFERENCE: Self = Self {
        dashes: "5 4",
        ..Self::solid(Some(GREY), Shape::Tick)
    };

    const fn solid(rgb: Option<u32>, shape: Shape) -> Self {
        Self {
            rgb,
            shape,
            dashes: "",
            opacity: 1.0,
        }
    }

    pub(crate) const fn ink(shape: Shape) -> Self {
        Self::solid(None, shape)
    }

    pub(crate) const fn grey(shape: Shape) -> Self {
        Self::solid(Some(GREY), shape)
    }

    /// The pens of the palette in turn, for a chart that is not about transports.
    pub fn nth(n: usize) -> Self {
        let (rgb, shape) = PALETTE[n % PALETTE.len()];
        Self::solid(rgb, shape)
    }

    /// The pen of a run with these transports, or with this scheduler.
    pub(crate) fn of(transports: &[impl AsRef<str>]) -> Self {
        let known = match transports {
            [only] => crate::looks::find(only.as_ref()),
            _ => None,
        };
        known.map_or(
            Self::solid(Some(OTHER), Shape::Square),
            |(position, about)| {
                let rgb = Some(about.colour.unwrap_or(OTHER)).filter(|&rgb| rgb != 0);
                Self::solid(rgb, SYMBOLS[position % SYMBOLS.len()])
            },
        )
    }

    /// For a line that passes through several transports.
    pub(crate) fn neutral(self) -> Self {
        let rgb = Some(OTHER);
        Self { rgb, ..self }
    }

    pub(crate) fn faded(self, opacity: f64) -> Self {
        Self { opacity, ..self }
    }

    /// Makes equal pens distinct by opacity, dashes and symbols. Their hue stays.
    pub(crate) fn distinguish(pens: &[Self]) -> Vec<Self> {
        const DASHES: [&str; 4] = ["", "7 3", "2 3", "9 3 2 3"];
        const SHAPES: [Shape; 5] = [
            Shape::Circle,
            Shape::Square,
            Shape::Up,
            Shape::Diamond,
            Shape::Down,
        ];
        let variant = |(position, pen): (usize, &Self)| {
            let before = pens[..position]
                .iter()
                .filter(|other| *other == pen)
                .count();
            let own = SHAPES
                .iter()
                .position(|&shape| shape == pen.shape)
                .unwrap_or(0);
            Self {
                opacity: [1.0, 0.5][before % 2],
                dashes: DASHES[before / 2 % DASHES.len()],
                shape: SHAPES[(own + before) % SHAPES.len()],
                ..*pen
            }
        };
        pens.iter().enumerate().map(variant).collect()
    }

    pub(crate) fn colour(&self) -> String {
        self.rgb.map_or(INK.to_owned(), |rgb| format!("#{rgb:06x}"))
    }
}
