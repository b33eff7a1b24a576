use proptest::prelude::*;
use proptest::test_runner::{Config, TestRunner};

use super::*;

/// Words are separated by `|`.
fn shown(line: &str) -> String {
    let words = Vec::from_iter(line.split('|').map(|word| word.as_bytes().to_vec()));
    String::from_utf8(mask_command(&words).join(&b'|')).unwrap()
}

#[test]
fn secrets_are_masked_and_nothing_else() {
    for line in [
        "app|db://me:***@host/db|--url=https://me:***@host:80",
        "app|https://host/a?x=1&access_token=***&page=2",
        "app|--set=db.password=***|--set|apiKey=***|PGPASSWORD=***",
        "curl|-H|Authorization: Bearer ***|-H|X-Api-Key: ***|-u|me:***",
        "app|Authorization:|Bearer|***|--token|***|--n|3",
        "bash|-c|TOKEN=*** app --password *** -n 3; app --pw='***' --secret \"***\" x",
        "sh|-c|curl -H 'Authorization: Bearer ***' -u me:*** https://host",
        "app|--config|{\"user\": \"me\", \"password\": \"***\", \"n\": 3}",
    ] {
        for secret in ["hunter2", "a/b+c=", "p@ss:w0rd"] {
            assert_eq!(shown(&line.replace("***", secret)), line);
        }
    }
    assert_eq!(shown("app|--password=a b;c|x"), "app|--password=***|x");
    assert_eq!(shown("git|https://ghp_0123456789abcdef@host/a"), "git|https://***@host/a");
}

#[test]
fn ordinary_arguments_stay() {
    for line in [
        "app|--passes|3|--passes=3|--bypass|1|--author|me|--keyframes|9|--max-tokens|512",
        "app|--key-size|16|--token-file|a.txt|--password|--next|-u|3",
        "app|https://host:8080/a@b|ssh://git@host/a|/data/key:/mnt|keyword=x|pass|3",
    ] {
        assert_eq!(shown(line), line);
    }
}

#[test]
fn any_text_can_be_masked() {
    let pieces = [
        "--pw",
        "key",
        "-u",
        "a",
        "://",
        ":",
        "=",
        "@",
        "/",
        " ",
        "'",
        "\"",
        "\\",
        "?",
        ":/",
        "https",
        "password",
        "%3A%2F",
        "%40",
        "%",
        "/t/",
        "0123456789abcdef",
    ];
    let texts = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12);
    let seeded = TestRunner::deterministic().new_rng();
    let outcome = TestRunner::new_with_rng(Config::with_cases(5000), seeded).run(&texts, |text| {
        let (text, script) = (text.concat(), shown(&format!("-c|{}", text.concat())));
        prop_assert!(script.contains("***") || script[3..] == text);
        prop_assert!(shown(&text).contains("***") || shown(&text) == text);
        let once = mask_name(text.as_bytes(), || true);
        prop_assert!(once.windows(3).any(|it| it == MASK) || once == text.as_bytes());
        Ok(())
    });
    outcome.unwrap();
}

fn path(text: &str, is_real: bool) -> String {
    String::from_utf8(mask_name(text.as_bytes(), || is_real)).unwrap()
}

const SECRET_PATHS: [&str; 16] = [
    "/w/https:/me:***@host/x.git/.git",
    "/w/https:/***@host/x.git",
    "/w/git+https:/***:x-oauth-basic@host/x",
    "/w/https:/***:@host",
    "/w/own-scheme:/me:***@10.0.0.1:80/db",
    "/w/postgresql+psycopg2:/:***@host/db",
    "/w/https:/me:***",
    "/w/me:***@host:repo",
    "/w/https:/host/a.nc?X-Amz-Date=1&X-Amz-Signature=***&b=2",
    "/w/https:/host/a?sv=2&sig=***",
    "/w/a.nc#mode=zarr&aws.secret_access_key=***",
    "/w/host=db password=*** port=1",
    "/w/Protocol=https;AccountKey=***;x",
    "/w/api_key=***/part-0",
    "/w/token=***/part-0",
    "load https://me:***@host",
];

#[test]
fn a_path_loses_its_secret_and_real_ones_stay_apart() {
    for form in SECRET_PATHS {
        for is_real in [false, true] {
            let [one, other] =
                ["hunter2x", "hunter3x"].map(|it| path(&form.replace("***", it), is_real));
            assert!(!one.contains("hunter") && one.contains("***"), "{one}");
            assert!(one.starts_with(form.split("***").next().unwrap()), "{one}");
            assert!(one != other || !is_real, "{one}");
            assert_eq!(path(&one, false), one);
        }
    }
    assert_eq!(path("/w/https:/me:a/b@c@host/x", false), "/w/https:/me:***@host/x");
    for token in ["https:/ghp_0123456789abcdef", "own:/ghp_0123456789abcdef@host", "s3:/ghpA@b"] {
        assert!(!path(token, false).contains("ghp"), "{token}");
    }
}

#[test]
fn a_long_token_is_masked_wherever_an_address_has_it() {
    for form in [
        "https://host/a?authz=***&page=2",
        "root://host//a?x=1&code=***#top",
        "/w/https:/host/a?ticket=***",
        "https://conda.example.org/t/***/channel/noarch",
        "/w/https%3A%2F%2Fme%3A***%40host%2Fa",
        "/w/https%3a%2f%2fhost%2fa%3fticket%3d***%26page%3d2",
        "/w/hf_token=***/a",
    ] {
        let text = form.replace("***", "xy-0123abcd-4567-89ef");
        let (shown, (start, end)) = (path(&text, true), form.split_once("***").unwrap());
        assert!(shown.starts_with(&format!("{start}***")) && shown.ends_with(end), "{shown}");
        assert!(!shown.contains("0123abcd") && path(&shown, true) == shown, "{shown}");
        assert!(!mask(text.as_bytes()).windows(8).any(|it| it == b"0123abcd"), "{form}");
    }
    assert_eq!(path("/w/me:123456@host/chris:123@host", false), "/w/me:***@host/chris:***@host");
}

#[test]
fn a_text_is_masked_before_it_is_cut() {
    let text = format!("https://{}@host/a", "eyJ.b-".repeat(50));
    assert_eq!(mask_within(text.as_bytes(), 16), b"https://***@host");
}

#[test]
fn a_variable_is_withheld_by_the_same_words() {
    for name in ["FI_JOBKEY", "UCX_API_KEYS", "FI_JWT", "MV2_PW", "PSM2_UUID", "OMPI_MCA_a_uri2"] {
        assert!(is_withheld(name.as_bytes()), "{name}");
    }
    for name in ["UCX_ERROR_SIGNALS", "MPICH_CACHE_BYPASS", "HDF5_PWRITE", "cb_nodes"] {
        assert!(!is_withheld(name.as_bytes()), "{name}");
    }
}

#[test]
fn ordinary_paths_stay() {
    for name in [
        "/w/node_modules/@scope/a@1.2/index.js",
        "/home/me@lab.org/run:1/me@host/a",
        "/w/host:/a.long.name.of.a.user@lab/a",
        "/w/run:/a:b/node_modules/@scope",
        "/w/year=2020/key=7/date_key=20200101/pass=2/sig=0.5/token=BTC/pad_token=False.csv",
        "/w/n_token=100000000/password_file=a/secret/token/key.pem",
        "/w/2020-01-01T12:30:00@site/alpine:3@sha256:abc/npm:a@1.2",
        "/w/https:/host:8080/@scope/a?page=2",
        "/w/ssh:/git@host/a",
        "/w/lr=0.1&pass=2/out.dat",
        "/w/https:/[::1]:80/a",
        "file:///a:b/c@d",
        "pass: 2, token: embed",
        "/w/token_dim=512_layers=12.h5",
        "/w/token_dim=512x1024/pad_token=eos_token/bos_token=<s>/unk_token=extra_id_0.json",
        "/w/cls_token=True_model=resnet50_lr=1e-4.pt",
        "/w/max_tokens=2048,tokenizer=sentencepiece32k,mask_token=learnable/events.out",
        "/w/epoch=12-step=34000-val_loss=0.25.ckpt",
        "/w/loss:0.25@step100/recall@10/models--org--name/snapshots/0123456789abcdef0123",
        "/w/chr1:100-200@hg38/chrX:12345@hg38/chr17:43044295:A:G@GRCh38.vcf",
        "/w/scaffold_a:1,000-2,000:+@mm10.bam",
        "/w/wrfout_d01_2020-01-01_00:00:00/lat:-30.5@era5/T=300K_P=1atm/Fe2O3@Au(111).xyz",
        "/w/store.zarr/t/0123456789abcdef0123/50%25_done/a%20b%3Ac.nc",
        "/w/what?variable=air_temperature",
        "/w/https:/host/t/2m/a.nc?var=tas&time=2020",
        "/w/https%3A%2F%2Fhost%2Fa.nc%3Fpage%3D2",
    ] {
        assert_eq!(path(name, true), name);
    }
}

#[test]
fn notes_are_masked_when_written_and_when_read() {
    use crate::note::{self, Note};
    let (id, address) = (crate::ObjectId::FIRST, b"https://me:hunter2@host".to_vec());
    let pairs = vec![(address.clone(), address.clone()), (b"s3_key".into(), b"hunter2".into())];
    for plain in [
        Note::File { id, path: address.clone() },
        Note::Hints { mpi_file: id, requested: pairs.clone(), effective: pairs },
        Note::Warning(address),
    ] {
        let has_secret = |bytes: &[u8]| bytes.windows(7).any(|it| it == b"hunter2");
        assert!(!has_secret(&plain.encode().unwrap()));
        let old = note::pack(&plain).unwrap();
        let read = note::decode(&old).next().unwrap().unwrap();
        assert!(has_secret(&old) && !has_secret(&note::pack(&read).unwrap()));
    }
}

#[test]
fn a_hint_is_masked_by_its_key_and_not_by_its_pattern() {
    use crate::fact::{self, Fact};
    let hints = |all: [&str; 2]| Fact::Hints {
        file: crate::ObjectId::NONE,
        hints: all.map(Vec::from).into(),
    };
    let written = hints(["first_pass.nc:cb_nodes=4", "*.nc:s3_key=hunter2"]).encode().unwrap();
    assert_eq!(
        fact::decode(&written).next(),
        Some(hints(["first_pass.nc:cb_nodes=4", "*.nc:s3_key=***"]))
    );
}
