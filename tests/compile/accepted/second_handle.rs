// A buffer has one handle. Its regions are `Copy`.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.buffer(vec![1]);
        let copy = row.at(..).clone();
        assert_eq!(copy.len(), 1);
        Ok(())
    })
}
