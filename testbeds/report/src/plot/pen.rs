//! Colours and symbols. A transport keeps both wherever it is drawn.

use std::fmt::{self, Display, Formatter};

use crate::looks::Looks;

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
/// Colours that are nearer than this, in the unit cube of red, green and blue, look alike.
const NEAR: f64 = 0.3;

/// The lengths of a line's dashes and gaps, in points. A solid line has none.
pub(crate) type Dashes = &'static [f64];

pub(super) const DASHES: [Dashes; 4] = [&[], &[4.0, 1.5], &[1.0, 1.3], &[5.0, 1.5, 1.0, 1.5]];
pub(super) const SHAPES: [Shape; 5] = [
    Shape::Circle,
    Shape::Square,
    Shape::Up,
    Shape::Diamond,
    Shape::Down,
];

/// A colour, as `0xRRGGBB`.
#[derive(Clone, Copy)]
pub(super) struct Rgb(pub(super) u32);

impl Rgb {
    pub(super) const BLACK: Self = Self(0);
    pub(super) const WHITE: Self = Self(0xffffff);

    /// Red, green and blue, from 0 to 1.
    pub(super) fn shares(self) -> [f64; 3] {
        [16, 8, 0].map(|shift| f64::from(self.0 >> shift & 0xff) / 255.0)
    }

    /// As it looks on white, at this `opacity`.
    pub(super) fn faded(self, opacity: f64) -> Self {
        let mixed = (self.shares()).map(|share| (255.0 * (1.0 - opacity * (1.0 - share))) as u32);
        Self(mixed[0] << 16 | mixed[1] << 8 | mixed[2])
    }

    /// Its grey in print, from 0 to 1, by the weights of ITU-R BT.601.
    pub(super) fn lightness(self) -> f64 {
        let [red, green, blue] = self.shares();
        0.299 * red + 0.587 * green + 0.114 * blue
    }
}

impl Display for Rgb {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "#{:06x}", self.0)
    }
}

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
    pub(crate) dashes: Dashes,
    pub(crate) opacity: f64,
}

impl Pen {
    /// For what is not a transport's own, such as a baseline.
    pub const REFERENCE: Self = Self {
        dashes: &[2.5, 2.0],
        ..Self::solid(Some(GREY), Shape::Tick)
    };

    const fn solid(rgb: Option<u32>, shape: Shape) -> Self {
        Self {
            rgb,
            shape,
            dashes: &[],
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

    /// The same for filled areas, which cannot differ by dashes: paler once the palette runs out.
    pub(crate) fn for_area(n: usize) -> Self {
        Self::nth(n).faded(if n < PALETTE.len() { 1.0 } else { 0.35 })
    }

    /// The pen of a run with these transports, or with this scheduler.
    pub(crate) fn of(looks: &Looks, transports: &[impl AsRef<str>]) -> Self {
        let known = match transports {
            [only] => looks.find(only.as_ref()),
            _ => None,
        };
        known.map_or(
            Self::solid(Some(OTHER), Shape::Square),
            |(position, look)| {
                let rgb = Some(look.colour.unwrap_or(OTHER)).filter(|&rgb| rgb != 0);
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

    /// Makes pens distinct. Of those with like colours one stays, by preference one of the palette.
    /// The others take unused colours of the palette, and dashes once those run out.
    pub(crate) fn distinguish(pens: &[Self]) -> Vec<Self> {
        let mut order = Vec::from_iter(0..pens.len());
        // By colour and not by place, so that the same one stays in every chart of a page.
        order.sort_by_key(|&place| (!pens[place].is_of_palette(), pens[place].rgb));
        let mut kept: Vec<Option<Self>> = vec![None; pens.len()];
        let is_free =
            |kept: &[Option<Self>], pen: &Self| !kept.iter().flatten().any(|k| k.is_like(pen));
        for place in order {
            kept[place] = Some(pens[place]).filter(|pen| is_free(&kept, pen));
        }
        let spare = (0..PALETTE.len()).map(Self::nth);
        let dashed = (0..).map(|n| Self {
            dashes: DASHES[1 + n / PALETTE.len() % (DASHES.len() - 1)],
            ..Self::nth(n)
        });
        let mut others = spare.filter(|pen| is_free(&kept, pen)).chain(dashed);
        Vec::from_iter(kept.iter().filter_map(|pen| pen.or_else(|| others.next())))
    }

    fn is_of_palette(&self) -> bool {
        PALETTE.iter().any(|entry| entry.0 == self.rgb)
    }

    /// Whether their colours could be taken for each other. No two of the palette can.
    fn is_like(&self, other: &Self) -> bool {
        let [one, two] = [self, other].map(|pen| Rgb(pen.rgb.unwrap_or(0)).shares());
        let squares = one.iter().zip(two).map(|(a, b)| (a - b) * (a - b));
        match self.is_of_palette() && other.is_of_palette() {
            true => self.rgb == other.rgb,
            false => squares.sum::<f64>().sqrt() < NEAR,
        }
    }

    /// For a page, which may be dark.
    pub(crate) fn colour(&self) -> String {
        self.rgb.map_or(INK.to_owned(), |rgb| Rgb(rgb).to_string())
    }

    pub(super) fn on_paper(&self) -> Rgb {
        Rgb(self.rgb.unwrap_or(0)).faded(self.opacity)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_one_transport_get_colours_of_their_own() {
        let pens = Pen::distinguish(&[Pen::nth(2); 20]);
        assert_eq!(pens[0], Pen::nth(2));
        assert!((0..8).all(|n| pens[..n].iter().all(|pen| pen.rgb != pens[n].rgb)));
        assert!((0..20).all(|n| !pens[..n].contains(&pens[n])));
        let greener = Pen::solid(Some(0x008866), Shape::Up);
        let pens = Pen::distinguish(&[greener, Pen::nth(2)]);
        assert_eq!(pens, [Pen::nth(0), Pen::nth(2)]);
    }

    #[test]
    fn which_of_two_like_colours_stays_does_not_depend_on_their_order() {
        let [a, b] = [0x6699cc, 0x7777dd].map(|rgb| Pen::solid(Some(rgb), Shape::Up));
        let [one, other] = [[a, b], [b, a]].map(|pens| Pen::distinguish(&pens));
        assert_ne!(one, [a, b]);
        assert_eq!(one, [other[1], other[0]]);
    }
}
