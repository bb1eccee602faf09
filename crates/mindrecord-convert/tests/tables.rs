//! CSV and JSON Lines, as people save them.

mod common;

use std::io::Write;

use common::{assert_mentions, options, run};
use encoding_rs::{BIG5, EUC_KR, Encoding, GB18030, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
use mindrecord_convert::{ConvertOptions, Notation, Report, parse_type};

fn file(
    name: &str,
    content: impl AsRef<[u8]>,
    change: impl FnOnce(&mut ConvertOptions),
) -> Result<(Vec<String>, Report), String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), content).unwrap();
    run(&[folder.path().join(name)], &options(change))
}

#[track_caller]
fn csv(content: impl AsRef<[u8]>) -> Vec<String> {
    file("t.csv", content, |_| {}).unwrap().0
}

#[track_caller]
fn refusal(name: &str, content: impl AsRef<[u8]>) -> String {
    file(name, content, |_| {}).unwrap_err()
}

fn typed(column: &'static str, kind: &'static str) -> impl FnOnce(&mut ConvertOptions) {
    move |options| drop(options.types.insert(column.into(), parse_type(kind).unwrap()))
}

const CLEAN: &str = "id,name,price\n1,\"Li, Na\",1234.5\n2,Bo,-0.25\n";

#[test]
fn every_way_to_save_a_table_gives_the_same_rows() {
    let expected = [r#"{"id":1,"name":"Li, Na","price":1234.5}"#, r#"{"id":2,"name":"Bo","price":-0.25}"#];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let marked = format!("\u{feff}{CLEAN}");
    let forms: [Vec<u8>; 17] = [
        CLEAN.into(),
        marked.clone().into(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        gzip.finish().unwrap(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', "\n\n,,\n").into(),
        CLEAN.replace('\n', ",\n").into(),
        format!("Prices, 2024\n\n{CLEAN}").into(),
        format!("Prices,,\n,,\n{CLEAN}").into(),
        format!("Report,Prices,draft\nExported,2024-01-31,Ann\n\n{CLEAN}").into(),
        "id;name;price\n1;Li, Na;1234,5\n2;Bo;-0,25".into(),
        "sep=;\nid;name;price\n1;Li, Na;1.234,5\n2;Bo;\u{2212}0,25".into(),
        "id\tname\tprice\n1\tLi, Na\t1,234.5\n2\tBo\t-0.25".into(),
        "id, name, price\n1, \"Li, Na\", 1234.5\n2, Bo, -0.25".into(),
        "\"id \",\"name\",\"price\"\n\"1\",\"Li, Na\",\" 1.2345e3\"\n\"2\",\"Bo\",\"-.25\"".into(),
    ];
    for form in forms {
        assert_eq!(csv(&form), expected, "{}", String::from_utf8_lossy(&form));
    }
    let unmarked = utf16(CLEAN, u16::to_le_bytes);
    assert_mentions(&refusal("t.csv", &unmarked), &["UTF-16", "--encoding utf-16le"]);
    assert_eq!(file("t.csv", unmarked, |options| options.encoding = Some("utf-16le".into())).unwrap().0, expected);
}

#[test]
fn an_encoding_that_a_few_words_cannot_tell_must_be_named() {
    let cases: [(&str, &'static Encoding); 7] = [
        ("上海市浦东新区", GBK),
        ("吉𠮷祥的名字", GB18030),
        ("“naïve” – São Paulo", WINDOWS_1252),
        ("Москва", WINDOWS_1251),
        ("東京のテスト", SHIFT_JIS),
        ("서울 한국", EUC_KR),
        ("臺灣的資料", BIG5),
    ];
    for (word, encoding) in cases {
        let short = format!("name,n\n{word},1\n");
        let named = file("t.csv", encoding.encode(&short).0, |options| options.encoding = Some(encoding.name().into()));
        assert_eq!(named.map(|(rows, report)| (rows, report.notices)), Ok((csv(&short), vec![])));
        let repeated = short.clone() + &format!("{word},1\n").repeat(50);
        assert_mentions(&refusal("t.csv", encoding.encode(&repeated).0), &["too little", word, "--encoding"]);
    }
}

#[test]
fn the_whole_file_decides_the_encoding_and_the_types() {
    let start = format!("code,n,name\n{}", format!("1,1,{}\n", "a".repeat(99)).repeat(30_000));
    let content = [start.as_bytes(), b"007,1.5,Ren\xe9e"].concat();
    assert_mentions(&refusal("t.csv", &content), &["Renée", "--encoding windows-1252"]);
    let rows = file("t.csv", content, |options| options.encoding = Some("windows-1252".into())).unwrap().0;
    assert_eq!(
        [&rows[0].replace(&"a".repeat(99), "a"), &rows[30_000]],
        [r#"{"code":"1","n":1.0,"name":"a"}"#, r#"{"code":"007","n":1.5,"name":"Renée"}"#]
    );
    assert_mentions(&refusal("t.csv", ["text\né\nü\n".as_bytes(), b"\xff\n"].concat()), &["line 4", "UTF-8"]);
}

#[test]
fn text_that_a_number_would_alter_stays_text() {
    let rows = csv("a,b,c,d,e\n00123,NA,9223372036854775808,True,\n5,1,1,false,x");
    assert_eq!(rows[0], r#"{"a":"00123","b":"NA","c":"9223372036854775808","d":true,"e":""}"#);
    let (rows, report) = file("t.csv", "labels,x\n\"3,14\",1\n2,2", |_| {}).unwrap();
    assert_eq!(rows[0], r#"{"labels":"3,14","x":1}"#);
    assert_mentions(&report.notices[0], &["line 2", "--decimal"]);
}

#[test]
fn an_empty_number_is_nan_or_the_fill_and_never_rounds_an_integer() {
    let (rows, report) = file("t.csv", "a,b\n1,x\n,y", |_| {}).unwrap();
    assert_eq!(rows, [r#"{"a":1.0,"b":"x"}"#, r#"{"a":NaN,"b":"y"}"#]);
    assert_mentions(&report.notices[0], &["line 3", "\"a\"", "--fill"]);

    let large = "a,b\n9007199254740993,NA\n,NA\n";
    assert_mentions(&refusal("t.csv", large), &["line 3", "9007199254740993", "--fill a="]);
    assert_mentions(&refusal("t.csv", "a\n9007199254740993\n0.5"), &["line 2", "--type a=float64"]);
    let filled = file("t.csv", large.replace("\n,", "\nNA,") + "3,x", |options| {
        (options.fill.numbers, options.null_words) = (Some("-1".into()), vec!["NA".into()]);
    });
    assert_eq!(filled.unwrap().0[..2], [r#"{"a":9007199254740993,"b":"NA"}"#, r#"{"a":-1,"b":"NA"}"#]);
    assert_mentions(&file("t.csv", large, typed("a", "int64")).unwrap_err(), &["line 3", "--fill"]);
}

#[test]
fn headers_keep_their_names() {
    let (rows, report) = file("t.csv", ",unit price,标签,x,x,x_2\n0,1,2,3,4,5", |_| {}).unwrap();
    assert_eq!(rows, [r#"{"column_1":0,"unit price":1,"x":3,"x_2":5,"x_3":4,"标签":2}"#]);
    assert_mentions(&report.notices[0], &["x_3"]);
    assert_eq!(csv("land,2019,2020\nfr,1,2"), [r#"{"2019":1,"2020":2,"land":"fr"}"#]);
    assert_eq!(csv(",0,1\n0,5,6"), [r#"{"0":5,"1":6,"column_1":0}"#]);
    assert_eq!(csv("Notes, 2024\n\nid,n,text\n1,2, a\n3,4,b")[0], r#"{"id":1,"n":2,"text":" a"}"#);
    assert_eq!(csv("text\nfoo;bar\n\"\"\nbaz").len(), 3);
}

#[test]
fn each_ambiguity_names_its_line_and_the_flag_that_settles_it() {
    type Settle = fn(&mut ConvertOptions);
    let cases: [(&str, [&str; 2], Settle, &str); 7] = [
        ("a;b\n1.234;x\n", ["line 2", "--decimal"], |o| o.csv.decimal = Some(Notation::Comma), r#"{"a":1234,"b":"x"}"#),
        (
            "a,b\n\"1,234\",x\n",
            ["line 2", "--decimal"],
            |o| o.csv.decimal = Some(Notation::Point),
            r#"{"a":1234,"b":"x"}"#,
        ),
        ("5.1,a\n4.9,b\n", ["line 1", "--no-header"], |o| o.csv.no_header = true, r#"{"column_1":4.9,"column_2":"b"}"#),
        ("a,b\nkg,m\n1,2\n3,4", ["line 2", "--drop-lines 2"], |o| o.csv.drop_lines = vec![2], r#"{"a":3,"b":4}"#),
        (
            "a,b\nx,2\ny,3\nTotal,5",
            ["line 4", "--keep-lines 4"],
            |o| o.csv.keep_lines = vec![4],
            r#"{"a":"Total","b":5}"#,
        ),
        ("a,b\n1,2\n3\n", ["line 3", "--skip-bad"], |o| o.skip_bad = true, r#"{"a":1,"b":2}"#),
        ("a\tb\n1\t\"x\n2\ty\"\n", ["line 2", "--no-quotes"], |o| o.csv.quotes = Some(false), r#"{"a":2,"b":"y\""}"#),
    ];
    for (content, parts, settle, last_row) in cases {
        assert_mentions(&refusal("t.csv", content), &parts);
        assert_eq!(file("t.csv", content, settle).unwrap().0.last().unwrap(), last_row);
    }
}

#[test]
fn a_chosen_type_takes_what_fits_and_names_what_does_not() {
    assert_eq!(file("t.csv", "a\n007\n12.0", typed("a", "uint8")).unwrap().0, [r#"{"a":7}"#, r#"{"a":12}"#]);
    assert_eq!(file("t.csv", "a\n\"[1,2,3,4]\"", typed("a", "int32[-1,2]")).unwrap().0, [r#"{"a":[[1,2],[3,4]]}"#]);
    for cell in ["256", "1.5", "x"] {
        let message = file("t.csv", format!("a\n1\n{cell}"), typed("a", "uint8")).unwrap_err();
        assert_mentions(&message, &["line 3", "\"a\"", cell]);
    }
    assert_mentions(&file("t.csv", CLEAN, typed("cost", "int32")).unwrap_err(), &["cost", "price"]);
}

#[test]
fn json_lists_become_arrays_and_objects_dotted_columns() {
    let lines = [
        r#"{"box": [[1, 2], [3, 4]], "m": {"a": 1, "b": {"c": "x"}}, "v": [1, null], "id": 123456789012345678901}"#,
        r#"{"box": [], "m": null, "v": null, "id": 2, "late": NaN}"#,
    ];
    let expected = [
        r#"{"box":[[1,2],[3,4]],"id":"123456789012345678901","late":NaN,"m.a":1.0,"m.b.c":"x","v":[1.0,NaN]}"#,
        r#"{"box":[],"id":"2","late":NaN,"m.a":NaN,"m.b.c":"","v":[]}"#,
    ];
    let pretty = lines.map(|line| format!("{{\n  {}", line[1..].replace(", ", ",\n  "))).join("\n");
    for content in [lines.join("\n"), lines.join("\r\n\r\n"), format!("\u{feff}[{}]", lines.join(",")), pretty] {
        let (rows, report) = file("t.jsonl", &content, |_| {}).unwrap();
        assert_eq!(rows, expected, "{content}");
        assert_eq!(report.schema.fields()[0].kind().to_string(), "int64[-1, 2]");
    }
}

#[test]
fn what_json_has_and_the_format_lacks_is_refused_by_column_and_kept_as_text_on_request() {
    for values in [["[1]", "2"], ["[[1]]", "[1]"], [r#"["a"]"#, "true"], ["[1]", "[123456789012345678901]"]] {
        let content = values.map(|value| format!("{{\"a\":{value}}}\n")).concat();
        assert_mentions(&refusal("t.jsonl", &content), &["line", "--type a=string", "--columns"]);
        let expected = values.map(|value| serde_json::json!({"a": value}).to_string());
        assert_eq!(file("t.jsonl", &content, typed("a", "string")).unwrap().0, expected);
    }
}

#[test]
fn a_broken_json_line_spoils_only_itself() {
    let content = "{\"a\":1}\n{\"a\":\n[2]\n{\"a\":\"x\n{\"a\":3}\n";
    assert_mentions(&refusal("t.jsonl", content), &["line 2", "--skip-bad"]);
    let (rows, report) = file("t.jsonl", content, |options| options.skip_bad = true).unwrap();
    assert_eq!((rows, report.skipped.len()), (vec![r#"{"a":1}"#.into(), r#"{"a":3}"#.into()], 3));
    assert_mentions(&report.skipped[2], &["line 4"]);
    assert_mentions(&refusal("t.json", "[{\"a\":1},"), &["cut short"]);
    assert_mentions(&refusal("t.jsonl", r#"{"a.b":1,"a":{"b":2}}"#), &["line 1", "twice"]);
}

#[test]
fn a_loaded_table_tells_places_and_missing_cells() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    std::fs::write(&path, "id,name,score\n007,a,1.5\n008,,\n").unwrap();
    let hinted = options(|options| {
        options.type_hints.extend(["id", "absent"].map(|name| (name.into(), parse_type("int32").unwrap())));
    });
    let loaded = mindrecord_convert::Conversion::of_files(&[&path], &hinted, &mut drop).unwrap().load().unwrap();
    assert!(loaded.rows[1].place.ends_with("t.csv, line 3"));
    assert_eq!(loaded.rows[1].values, [Some(8.into()), Some("".into()), None]);
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 100, failure_persistence: None, ..Default::default() })]

    /// A condition that every row meets makes the converter take them one by one.
    #[test]
    fn whole_columns_give_what_rows_give(
        usual in "7|-1\\.5|9007199254740993|0\\.12345678901234567|\"word\"|\"7\"",
        others in proptest::collection::vec((0..40usize, "|null|3|2\\.5|NaN|1e3|true|\"\"|\"a b\"|12345678901234567890"), 0..3),
        is_json: bool,
    ) {
        let mut cells = vec![&usual; 40];
        others.iter().for_each(|(row, cell)| cells[*row] = cell);
        let line = |(id, cell): (usize, &&String)| match is_json {
            true if cell.is_empty() => format!("{{\"id\":{id}}}\n"),
            true => format!("{{\"id\": {id}, \"x\": {cell}}}\n"),
            false => format!("{id},{cell}\n"),
        };
        let content = if is_json { "" } else { "id,x\n" }.to_owned() + &cells.iter().enumerate().map(line).collect::<String>();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(if is_json { "t.jsonl" } else { "t.csv" });
        std::fs::write(&path, content).unwrap();
        let outcome = |filter: Option<&str>| {
            let outcome = run(&[&path], &options(|options| options.filter = filter.map(String::from)));
            outcome.map(|(rows, report)| (rows, report.notices, report.schema))
        };
        assert_eq!(outcome(None), outcome(Some("id >= 0")));
    }
}
