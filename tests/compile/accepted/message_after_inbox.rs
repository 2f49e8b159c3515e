// A message lives in its inbox, which borrows nothing and so can be read while sending.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        cx.send(&[1u8], cx.pid())?;
        cx.sync()?;
        let inbox = cx.inbox::<u8>()?;
        let (from, message) = inbox.get(0).unwrap();
        cx.sync()?;
        cx.send(message, from)
    })
}
