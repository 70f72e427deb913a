//! A mean over seeds, and how far to trust it.

/// Student's t at 97.5%, for 1 to 10 degrees of freedom.
const T_975: [f64; 10] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228,
];

/// The mean of a sample, with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// Half the interval's width. One value gives none.
    pub margin: Option<f64>,
    /// The size of the sample.
    pub count: usize,
}

impl Estimate {
    pub(crate) fn of(values: &[f64]) -> Option<Self> {
        let (first, count) = (values.first()?, values.len());
        // Summing differences keeps the mean of equal values exact.
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count as f64;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let margin = |freedom| t_975(freedom) * (squares / (freedom * count) as f64).sqrt();
        Some(Self {
            mean,
            margin: (count > 1).then(|| margin(count - 1)),
            count,
        })
    }

    /// The ends of the interval.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let margin = self.margin?;
        Some((self.mean - margin, self.mean + margin))
    }
}

/// Past the table, the expansion in 1/n (Abramowitz and Stegun, 26.7.5) is good to three decimals.
fn t_975(freedom: usize) -> f64 {
    let n = freedom as f64;
    let expansion = 1.95996 + (2.3723 + (2.8225 + 2.5558 / n) / n) / n;
    T_975.get(freedom - 1).copied().unwrap_or(expansion)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students() {
        // The standard deviation is 2, so the margin is 4.303 x 2 / sqrt(3).
        let estimate = Estimate::of(&[8.0, 10.0, 12.0]).unwrap();
        assert_eq!(estimate.mean, 10.0);
        assert!((estimate.margin.unwrap() - 4.9687).abs() < 1e-3);
        assert_eq!(Estimate::of(&[0.1; 3]).unwrap().margin, Some(0.0));
        assert_eq!(Estimate::of(&[7.0]).unwrap().margin, None);
        assert_eq!(Estimate::of(&[]), None);
        for (freedom, t) in [(11, 2.201), (30, 2.042), (120, 1.980)] {
            assert!((t_975(freedom) - t).abs() < 1e-3);
        }
    }
}
