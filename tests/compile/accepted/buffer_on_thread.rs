// A buffer stays on its thread. Its elements can be lent to others between syncs.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let mut row = cx.buffer(vec![1]);
        let lent = row.view_mut(cx);
        std::thread::scope(|scope| _ = scope.spawn(move || lent.len()));
        cx.sync()
    })
}
