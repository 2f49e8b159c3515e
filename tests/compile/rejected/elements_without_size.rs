// Lengths are found by dividing by the size of an element.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        assert_eq!(cx.buffer(vec![[0u8; 0]; 3]).len(), 3);
        Ok(())
    })
}
