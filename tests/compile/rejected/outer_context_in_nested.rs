// A nested section has the only way to the peers.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        cx.nested(|inner| {
            inner.sync()?;
            cx.sync()
        })
    })
}
