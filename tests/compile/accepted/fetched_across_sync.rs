// The elements of a get are a view as well.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.buffer(vec![1]);
        let fetch = cx.get(0, row.at(..))?;
        cx.sync()?;
        let view = fetch.view(cx)?.to_vec();
        cx.sync()?;
        assert_eq!(view, [1]);
        Ok(())
    })
}
