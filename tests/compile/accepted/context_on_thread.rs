// A context stays on its thread.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.buffer(vec![1]);
        let (region, cx) = (row.at(..), &*cx);
        cx.put(&[std::thread::scope(|scope| scope.spawn(|| region.len()).join().unwrap())], 0, region)
    })
}
