// A collective is a sync too.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let mut row = cx.buffer(vec![1]);
        let view = row.view_mut(cx);
        cx.broadcast_slice(0, view)
    })
}
