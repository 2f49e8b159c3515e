// Several views can be alive, some of them mutable, but a mutable one is the only one of its buffer.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let [mut one, other] = [1, 2].map(|n| cx.buffer(vec![n]));
        let (into, from) = (one.view_mut(cx), other.view(cx));
        into.copy_from_slice(from);
        assert_eq!(one.view(cx), other.view(cx));
        Ok(())
    })
}
