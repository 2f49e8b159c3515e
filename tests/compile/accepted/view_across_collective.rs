// A collective is a sync too.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let mut row = cx.buffer(vec![1]);
        row.view_mut(cx)[0] = 2;
        cx.broadcast_slice(0, row.at(..))
    })
}
