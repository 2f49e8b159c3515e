// A fetch stays on its thread.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let row = cx.buffer(vec![1]);
        let fetch = cx.get(0, row.at(..))?;
        cx.sync()?;
        let elements = fetch;
        std::thread::spawn(move || drop(elements)).join().unwrap();
        Ok(())
    })
}
