//! Git's form of a change that is not text: all the new content, deflated and in base 85.

const DIGITS: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BYTES_PER_LINE: usize = 52;
const COMPRESSION_LEVEL: u8 = 6;

/// `None` is a file that is not there.
pub fn binary_patch(old: Option<&[u8]>, new: Option<&[u8]>) -> String {
    let content = new.unwrap_or_default();
    let mut text = format!("index {}..{}\nGIT binary patch\nliteral {}\n", blob_id(old), blob_id(new), content.len());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(content, COMPRESSION_LEVEL).chunks(BYTES_PER_LINE) {
        // A letter gives the line's length: `A` is 1, and `z` is 52.
        text.push(DIGITS[9 + line.len()].into());
        for group in line.chunks(4) {
            let number = u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            text.extend((0..5).rev().map(|place| char::from(DIGITS[(number / 85_u32.pow(place) % 85) as usize])));
        }
        text.push('\n');
    }
    text + "\n"
}

fn blob_id(content: Option<&[u8]>) -> String {
    let Some(content) = content else { return "0".repeat(40) };
    let mut hasher = sha1_smol::Sha1::from(format!("blob {}\0", content.len()));
    hasher.update(content);
    hasher.digest().to_string()
}
