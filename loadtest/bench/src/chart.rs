//! The README's chart: speed over the peer, for each set.

use crate::against_peer::{Row, Times};

const PANEL: f64 = 290.0;
const LEFT: f64 = 120.0;
const TOP: f64 = 92.0;
const ROW: f64 = 26.0;
const SERIES: [(&str, &str); 2] = [("one request", "#0b5cad"), ("in batches of 8", "#e08a1e")];

pub fn svg(rows: &[Row], machine: &str) -> String {
    let ratios = |times: &Times| times.ours.map(|ours| times.peer / ours);
    let all = rows
        .iter()
        .flat_map(|row| [&row.sign, &row.verify])
        .flat_map(ratios);
    let scale = PANEL / all.fold(1.0, f64::max);
    let width = LEFT + 2.0 * (PANEL + 50.0);
    let bottom = TOP + ROW * rows.len() as f64;

    let mut shapes = vec![
        format!(
            r#"<rect width="{width}" height="{}" fill="white"/>"#,
            bottom + 28.0
        ),
        text(
            12.0,
            24.0,
            r#"font-size="15" font-weight="bold""#,
            "Speed over libpicnic 3.0.18, on one thread",
        ),
        text(
            12.0,
            42.0,
            "",
            &machine.replace('&', "&amp;").replace('<', "&lt;"),
        ),
    ];
    for (x, (name, colour)) in [width - 250.0, width - 140.0].into_iter().zip(SERIES) {
        shapes.push(format!(
            r#"<rect x="{x}" y="15" width="10" height="10" fill="{colour}"/>"#
        ));
        shapes.push(text(x + 15.0, 24.0, "", name));
    }
    for (panel, title) in ["Sign", "Verify"].into_iter().enumerate() {
        let x = LEFT + panel as f64 * (PANEL + 50.0);
        shapes.push(text(x, TOP - 14.0, r#"font-weight="bold""#, title));
        for (index, row) in rows.iter().enumerate() {
            let y = TOP + ROW * index as f64;
            if panel == 0 {
                shapes.push(text(
                    x - 8.0,
                    y + 14.0,
                    r#"text-anchor="end""#,
                    row.set.name(),
                ));
            }
            for (y, (ratio, (_, colour))) in [y, y + 11.0].into_iter().zip(
                ratios([&row.sign, &row.verify][panel])
                    .into_iter()
                    .zip(SERIES),
            ) {
                shapes.push(format!(
                    r#"<rect x="{x}" y="{y}" width="{:.1}" height="10" fill="{colour}"/>"#,
                    ratio * scale
                ));
                shapes.push(text(
                    x + ratio * scale + 4.0,
                    y + 9.0,
                    r#"font-size="10""#,
                    &format!("{ratio:.1}×"),
                ));
            }
        }
        shapes.push(format!(
            r#"<path d="M{:.1} {}V{bottom}" stroke="black" stroke-dasharray="3"/>"#,
            x + scale,
            TOP - 6.0
        ));
        shapes.push(text(
            x + scale,
            bottom + 14.0,
            r#"text-anchor="middle""#,
            "libpicnic",
        ));
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n{}\n</svg>\n",
        bottom + 28.0,
        shapes.join("\n")
    )
}

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" {style}>{words}</text>"#)
}
