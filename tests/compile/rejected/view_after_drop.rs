// A view cannot outlive its handle, since dropping that may free the memory at once.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.local(vec![1]);
        let view = row.view(cx);
        drop(row);
        assert_eq!(view, [1]);
        Ok(())
    })
}
