// An address means nothing to another process.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        cx.send(&[1], 0)?;
        cx.sync()
    })
}
