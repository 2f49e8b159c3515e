// A reducer runs while the library has the buffers in hand.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.buffer(vec![1]);
        let view = row.view(cx);
        cx.allreduce(1, |a, b| a + b + view[0]).map(drop)
    })
}
