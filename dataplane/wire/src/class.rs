//! Traffic classes, and the order in which they use a link.

use crate::Bytes;

/// A traffic class, 0 to 7. It travels in the high three bits of the DSCP.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Class(u8);

impl Class {
    /// The class with this number, or the last if there is none.
    pub const fn new(number: u8) -> Self {
        Self(if number < Classes::MAX {
            number
        } else {
            Classes::MAX - 1
        })
    }

    /// Its number.
    pub const fn number(self) -> u8 {
        self.0
    }

    /// Its position in a list of classes.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// How many classes a link has, and how they share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classes {
    count: u8,
    weights: Option<[u16; Self::MAX as usize]>,
}

impl Classes {
    /// The most classes on a link.
    pub const MAX: u8 = 8;

    /// Strict priority among 1 to 8 classes: class 0 is served first.
    pub fn strict(count: u8) -> Option<Self> {
        let weights = None;
        (1..=Self::MAX)
            .contains(&count)
            .then_some(Self { count, weights })
    }

    /// Deficit weighted round robin among 1 to 8 classes, each with a weight of at least 1.
    pub fn dwrr(weights: &[u16]) -> Option<Self> {
        let mut classes = Self::strict(weights.len().try_into().ok()?)?;
        classes.weights.insert([0; _])[..weights.len()].copy_from_slice(weights);
        (!weights.contains(&0)).then_some(classes)
    }

    /// How many there are.
    pub fn count(&self) -> u8 {
        self.count
    }

    /// The class that serves `class` on this link: itself, or the last.
    #[inline]
    pub fn serving(&self, class: Class) -> Class {
        Class(class.0.min(self.count - 1))
    }
}

/// Picks the class that sends next.
///
/// DWRR (Shreedhar and Varghese, 1996) here charges a frame after it is sent, and carries the debt
/// into the class's next turn. The shares are the same, and no frame's size is needed beforehand.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct ClassScheduler {
    classes: Classes,
    /// The bytes that each turn adds to a class's credit, under DWRR.
    quanta: Option<[i64; Classes::MAX as usize]>,
    credit: [i64; Classes::MAX as usize],
    turn: u8,
}

impl ClassScheduler {
    /// What the lightest class gains in a turn: about one frame.
    const QUANTUM: i64 = 1538;

    /// A scheduler that has sent nothing.
    pub fn new(classes: Classes) -> Self {
        let quanta = classes.weights.map(|weights| {
            let lightest = weights[..classes.count.into()].iter().min();
            let lightest = i64::from(*lightest.unwrap_or(&1));
            weights.map(|weight| Self::QUANTUM * i64::from(weight) / lightest)
        });
        Self {
            classes,
            quanta,
            credit: [0; _],
            turn: 0,
        }
    }

    /// Its classes.
    #[inline]
    pub fn classes(&self) -> &Classes {
        &self.classes
    }

    /// The next to send, of the classes that `can_send`.
    pub fn pick(&mut self, can_send: impl Fn(Class) -> bool) -> Option<Class> {
        let first = (0..self.classes.count).map(Class).find(|&c| can_send(c))?;
        let Some(quanta) = self.quanta else {
            return Some(first);
        };
        loop {
            let (class, credit) = (Class(self.turn), &mut self.credit[usize::from(self.turn)]);
            if *credit > 0 && can_send(class) {
                return Some(class);
            }
            // A class that has nothing to send saves no credit.
            *credit = (*credit).min(0);
            self.turn = (self.turn + 1) % self.classes.count;
            if can_send(Class(self.turn)) {
                self.credit[usize::from(self.turn)] += quanta[usize::from(self.turn)];
            }
        }
    }

    /// Notes that `class` has sent `size` on the wire.
    #[inline]
    pub fn charge(&mut self, class: Class, size: Bytes) {
        if self.quanta.is_some() {
            self.credit[class.index()] -= size.0 as i64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_sent(classes: Classes, sizes: &[u64]) -> Vec<u64> {
        let (mut scheduler, mut sent) = (ClassScheduler::new(classes), vec![0; sizes.len()]);
        for _ in 0..100_000 {
            let class = scheduler.pick(|class| sizes[class.index()] > 0).unwrap();
            scheduler.charge(class, Bytes(sizes[class.index()]));
            sent[class.index()] += sizes[class.index()];
        }
        sent
    }

    #[test]
    fn dwrr_shares_bytes_by_weight_whatever_the_frame_sizes() {
        for sizes in [[1538, 1538, 0], [84, 9038, 0], [9038, 84, 0]] {
            let sent = bytes_sent(Classes::dwrr(&[3, 1, 5]).unwrap(), &sizes);
            let ratio = sent[0] as f64 / sent[1] as f64;
            assert!((ratio - 3.0).abs() < 0.02, "{sizes:?}: {ratio}");
        }
    }

    #[test]
    fn strict_priority_serves_the_first_class_that_can_send() {
        let sent = bytes_sent(Classes::strict(3).unwrap(), &[0, 1, 1]);
        assert_eq!(sent, [0, 100_000, 0]);
    }

    #[test]
    fn impossible_classes_are_refused() {
        assert_eq!([0, 9].map(Classes::strict), [None; 2]);
        assert_eq!([&[][..], &[1, 0], &[1; 9]].map(Classes::dwrr), [None; 3]);
    }
}
