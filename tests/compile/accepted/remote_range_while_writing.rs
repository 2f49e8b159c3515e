// A region borrows nothing, so it can name a peer's part while the own part is being written.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let mut row = cx.buffer(vec![1, 2]);
        let theirs = row.at(1);
        let mine = row.view_mut(cx);
        cx.put(&mine[..1], 0, theirs)?;
        mine[0] = 3;
        Ok(())
    })
}
