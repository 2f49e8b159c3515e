//! Random updates of a distributed table. A process draws a batch, sorts it by owner and sends each its share.

use lpf::{Buffer, Context, Result};

const WORDS_PER_PROCESS: usize = 1 << 23;

pub struct Table {
    words: Vec<u64>,
    random: u64,
    /// The length of a row. There is one for each process, of a count and then that many updates.
    row: usize,
    outgoing: Buffer<u64>,
    incoming: Buffer<u64>,
}

impl Table {
    pub fn new(cx: &Context, batch: usize) -> Result<Self> {
        let (row, words) = (1 + batch, (0..WORDS_PER_PROCESS as u64).collect());
        let (outgoing, incoming) = (cx.zeroed(cx.nprocs() * row)?, cx.zeroed(cx.nprocs() * row)?);
        Ok(Self { words, random: cx.pid() as u64 + 1, row, outgoing, incoming })
    }

    pub fn draw(&mut self, cx: &Context) {
        let rows = self.outgoing.view_mut(cx);
        rows.iter_mut().step_by(self.row).for_each(|count| *count = 0);
        for _ in 1..self.row {
            self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let start = (((self.random >> 48) as usize * cx.nprocs()) >> 16) * self.row;
            rows[start] += 1;
            rows[start + rows[start] as usize] = self.random;
        }
    }

    pub fn exchange(&mut self, cx: &mut Context) -> Result {
        for peer in (0..cx.nprocs()).filter(|&peer| peer != cx.pid()) {
            let start = peer * self.row;
            let filled = start..=start + self.outgoing.view(cx)[start] as usize;
            cx.hpput(self.outgoing.at(filled), peer, self.incoming.at(cx.pid() * self.row..))?;
        }
        cx.sync()
    }

    pub fn apply(&mut self, cx: &Context) {
        for sender in 0..cx.nprocs() {
            let rows = if sender == cx.pid() { &self.outgoing } else { &self.incoming };
            let row = &rows.view(cx)[sender * self.row..];
            for &update in &row[1..=row[0] as usize] {
                self.words[(update >> 24) as usize % WORDS_PER_PROCESS] ^= update;
            }
        }
    }

    pub fn digest(&self) -> f64 {
        (self.words.iter().fold(0u64, |sum, &word| sum.wrapping_add(word)) >> 32) as f64
    }
}
