// A view cannot leave its section, even with a handle that lives for ever.

fn main() -> lpf::Result {
    lpf::run(|cx| {
        let seen = cx.nested(|inner| Ok(Box::leak(Box::new(inner.local(vec![1]))).view(inner).to_vec()))?;
        assert_eq!(seen, [1]);
        Ok(())
    })
}
