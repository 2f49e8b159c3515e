// Both sides of a transfer have the same elements.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let (from, into) = (cx.local(vec![1u32]), cx.buffer(vec![0u32]));
        cx.hpput(from.at(..), 0, into.at(..))
    })
}
