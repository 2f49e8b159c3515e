// A context stays on its thread.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.buffer(vec![1]);
        let (region, cx) = (row.at(..), &*cx);
        std::thread::scope(|scope| scope.spawn(|| cx.put(&[2], 0, region)).join().unwrap())
    })
}
