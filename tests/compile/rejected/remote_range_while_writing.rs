// A region borrows nothing, so it can name a peer's part while the own part is being written.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let mut row = cx.buffer(vec![1, 2]);
        let mine = row.view_mut(cx);
        cx.put(&mine[..1], 0, row.at(1))?;
        mine[0] = 3;
        Ok(())
    })
}
