// Leaks 100 blocks of 1,234 bytes from a second thread.
mod store {
    #[inline(never)]
    pub fn leak_item(fill: u8) -> &'static [u8] {
        vec![fill; 1234].leak()
    }
}

fn main() {
    let worker = std::thread::spawn(|| {
        for fill in 0..100 {
            let item = store::leak_item(fill);
            assert_eq!(unsafe { std::ptr::read_volatile(&item[1233]) }, fill);
        }
    });
    worker.join().unwrap();
}
