//! Measuring programs in turn, so that the machine's drift touches all alike.

const ROUNDS: usize = 9;
/// For contestants that take many seconds.
const FEW_ROUNDS: usize = 3;

/// The samples of each round, in the order of the contestants.
pub(crate) struct Rounds<T>(Vec<Vec<T>>);

impl<T> Rounds<T> {
    /// Runs every contestant in each round. Every other round goes backwards.
    pub(crate) fn take(contestants: &[&dyn Fn() -> T]) -> Self {
        Self::repeat(ROUNDS, contestants)
    }

    /// As [`Rounds::take`], with fewer rounds.
    pub(crate) fn take_few(contestants: &[&dyn Fn() -> T]) -> Self {
        Self::repeat(FEW_ROUNDS, contestants)
    }

    fn repeat(rounds: usize, contestants: &[&dyn Fn() -> T]) -> Self {
        let round = |number: usize| match number % 2 {
            0 => contestants.iter().map(|run| run()).collect(),
            _ => {
                let mut samples: Vec<_> = contestants.iter().rev().map(|run| run()).collect();
                samples.reverse();
                samples
            }
        };
        println!("  median (range) of {rounds} rounds");
        Self((0..rounds).map(round).collect())
    }

    /// Prints a figure that is worked out for each round, and returns its median.
    pub(crate) fn row(&self, label: &str, figure: impl Fn(&[T]) -> f64) -> f64 {
        let mut figures: Vec<_> = self.0.iter().map(|round| figure(round)).collect();
        figures.sort_by(f64::total_cmp);
        let [least, median, most] =
            [0, self.0.len() / 2, self.0.len() - 1].map(|rank| figures[rank]);
        println!("  {label:40} {median:8.3} ({least:.3} to {most:.3})");
        median
    }
}

impl Rounds<f64> {
    /// Prints the figures of two contestants, and returns the median ratio of the first to the second.
    pub(crate) fn ratio(&self, [first, second]: [&str; 2]) -> f64 {
        self.row(first, |round| round[0]);
        self.row(second, |round| round[1]);
        self.row("ratio", |round| round[0] / round[1])
    }
}

/// Prints whether a target was reached, and returns that.
pub(crate) fn verdict(target: &str, met: bool) -> bool {
    println!("    {target}: {}", if met { "met" } else { "MISSED" });
    met
}

/// The first and the last core that we may use.
pub(crate) fn two_cores() -> [usize; 2] {
    match weir_ports::allowed_cores()[..] {
        [first, .., last] => [first, last],
        _ => panic!("the comparisons need two cores"),
    }
}
