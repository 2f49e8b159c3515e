// A nested section takes the context, like a sync.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.buffer(vec![1]);
        let view = row.view(cx).to_vec();
        cx.nested(|inner| inner.send(&view[..], 0))
    })
}
