// Any bytes may arrive, so any bytes must be a valid element.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let flags = cx.buffer(vec![true]);
        drop(flags);
        cx.sync()
    })
}
