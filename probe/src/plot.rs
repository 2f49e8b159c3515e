//! g and l against the message size, on logarithmic axes.

use anyhow::Result;
use indicatif::BinaryBytes;
use lpf::machine::{Costs, Estimate, Machine};
use plotters::coord::Shift;
use plotters::prelude::*;

const FONT: &str = "sans-serif";
const MEASURED: RGBColor = RGBColor(0, 90, 170);
const REFERENCE: RGBColor = RGBColor(210, 110, 0);

struct Panel {
    name: &'static str,
    unit: &'static str,
    units_per_second: f64,
    value: fn(&Costs) -> Estimate,
    /// What to compare with.
    reference: (&'static str, Estimate),
}

pub fn svg(title: &str, machine: &Machine) -> Result<String> {
    let panels = [
        Panel {
            name: "g",
            unit: "ns per byte",
            units_per_second: 1e9,
            value: |costs| costs.g,
            reference: ("memcpy", machine.memcpy),
        },
        Panel {
            name: "l",
            unit: "µs",
            units_per_second: 1e6,
            value: |costs| costs.l,
            reference: ("empty superstep", machine.barrier),
        },
    ];
    let mut text = String::new();
    {
        let page = SVGBackend::with_string(&mut text, (900, 760)).into_drawing_area();
        page.fill(&WHITE)?;
        let areas = page.margin(10, 0, 0, 0).titled(title, (FONT, 22))?.split_evenly((2, 1));
        panels.iter().zip(&areas).try_for_each(|(panel, area)| panel.draw(area, machine.sizes()))?;
        page.present()?;
    }
    Ok(text)
}

impl Panel {
    fn draw(&self, area: &DrawingArea<SVGBackend, Shift>, sizes: &[Costs]) -> Result<()> {
        let scaled = |Estimate { median, interval }| {
            let (low, high) = interval.unwrap_or((median, median));
            [low, median, high].map(|seconds| seconds * self.units_per_second)
        };
        // Each size is a multiple of the one before, so their indices are logarithmic.
        let points: Vec<_> = (0..).zip(sizes.iter().map(|costs| scaled((self.value)(costs)))).collect();
        let (reference, count) = (scaled(self.reference.1)[1], sizes.len() as i32);
        let values = || points.iter().flat_map(|point| point.1).chain([reference]);
        let decade_below = 10f64.powf((values().fold(f64::MAX, f64::min) / 1.1).log10().floor());
        // The legend is at the top.
        let range = decade_below..(values().fold(0.0, f64::max) * 3.0).max(decade_below * 11.0);

        let mut chart = ChartBuilder::on(area)
            .margin(15)
            .x_label_area_size(45)
            .y_label_area_size(70)
            .build_cartesian_2d(-1..count, range.log_scale())?;
        let size_label = |&index: &i32| {
            let costs = usize::try_from(index).ok().and_then(|index| sizes.get(index));
            costs.map_or(String::new(), |costs| {
                BinaryBytes(costs.message_size as u64).to_string().replace(".00", "")
            })
        };
        chart
            .configure_mesh()
            .x_labels(sizes.len() + 2)
            .x_label_formatter(&size_label)
            .y_label_formatter(&|&value| (value as f32).to_string())
            .light_line_style(BLACK.mix(0.05))
            .bold_line_style(BLACK.mix(0.15))
            .label_style((FONT, 15))
            .x_desc("message size")
            .y_desc(format!("{} in {}", self.name, self.unit))
            .draw()?;

        let lines = [
            (self.name, MEASURED, points.iter().map(|&(x, [_, median, _])| (x, median)).collect()),
            (self.reference.0, REFERENCE, vec![(-1, reference), (count, reference)]),
        ];
        for (name, colour, line) in lines {
            let style = colour.stroke_width(2);
            let series = chart.draw_series(LineSeries::new(line, style))?;
            series.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
        let bar = |&(x, [low, median, high]): &(i32, [f64; 3])| {
            ErrorBar::new_vertical(x, low, median, high, MEASURED.filled(), 7)
        };
        chart.draw_series(points.iter().map(bar))?;
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperMiddle)
            .label_font((FONT, 15))
            .background_style(WHITE.mix(0.8));
        Ok(legend.draw()?)
    }
}
