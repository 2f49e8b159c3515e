// A view cannot be alive while a sync writes to its buffer.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.buffer(vec![1]);
        let view = row.view(cx);
        cx.sync()?;
        assert_eq!(view, [1]);
        Ok(())
    })
}
