// A put takes a view and copies it. An hpput reads later, so it takes only what the context owns.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let (from, into) = (cx.local(vec![1]), cx.buffer(vec![0]));
        cx.hpput(from.view(cx), 0, into.at(..))
    })
}
