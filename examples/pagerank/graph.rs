//! The graph, as process 0 holds it.

/// Pages count from 0.
#[derive(Default)]
pub struct Graph {
    /// Distinct pairs of a target and a source, in order.
    pub links: Vec<[u32; 2]>,
    pub out_degrees: Vec<u32>,
}

impl Graph {
    pub fn new(pages: usize, mut links: Vec<[u32; 2]>) -> Self {
        links.sort_unstable();
        links.dedup();
        let mut out_degrees = vec![0; pages];
        links.iter().for_each(|&[_, source]| out_degrees[source as usize] += 1);
        Self { links, out_degrees }
    }

    /// Pages have 0 to 9 links, and favour low numbers.
    pub fn generated(pages: u32) -> Self {
        let fraction = |link: u32| (f64::from(link) * std::f64::consts::SQRT_2).fract();
        let target = |link| (fraction(link).powi(3) * f64::from(pages)) as u32;
        let links = (0..pages).flat_map(|page| (0..page % 10).map(move |n| [target(10 * page + n), page]));
        Self::new(pages as usize, links.collect())
    }
}
