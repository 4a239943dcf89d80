// The HTML report's style sheet.
#pragma once

#include <string_view>

namespace gemmd::load {

constexpr std::string_view kHtmlStyle = R"css(
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --text: #1b2028; --soft: #5d6675;
  --rule: #e2e5ea; --good: #15733b; --bad: #c0272d; --c0: #2d6fd6; --c1: #13998a; --c2: #e0761b;
  --c3: #9455cf; --c4: #8a94a6; --c5: #cdd2db }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151a; --card: #1b1f27; --text: #e6e9ef; --soft: #9aa3b2; --rule: #2d333e;
    --good: #56c982; --bad: #ff7b7b; --c0: #64a0f5; --c5: #465061 }
}
body { margin: 0 auto; padding: 28px 16px; max-width: 1000px; background: var(--page); color: var(--text);
  font: 15px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: break-word }
h1 { margin: 0; font-size: 26px }
h2 { margin: 0; font-size: 17px }
p { margin: 4px 0 12px; color: var(--soft) }
.good { color: var(--good) }
.bad { color: var(--bad); font-weight: 600 }
section, .figures div { padding: 16px 20px; border: 1px solid var(--rule); border-radius: 10px;
  background: var(--card) }
section { margin-top: 16px }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(160px, 1fr)); gap: 16px;
  color: var(--soft); font-size: 13px }
.figures b { display: block; color: var(--text); font-size: 26px }
.wide { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 13.5px }
th, td { padding: 6px 8px; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap }
th { color: var(--soft); font-weight: 500 }
tr:last-child td { border: 0 }
th:first-child, td:first-child { padding-left: 0; text-align: left }
tr.part td { color: var(--soft) }
tr.part td:first-child { padding-left: 16px }
.kinds td:first-child { white-space: normal }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin-bottom: 4px; font-size: 13px }
.legend i, th i { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 2px }
.bar { display: flex; width: 260px; height: 14px; margin-left: auto; overflow: hidden; border-radius: 3px }
svg { display: block; min-width: 640px; font-size: 12px; fill: var(--soft) }
.grid { stroke: var(--rule) }
.middle { text-anchor: middle }
.end { text-anchor: end }
.label { fill: var(--text); stroke: var(--card); stroke-width: 4px; paint-order: stroke }
.series { fill: currentColor }
.series polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round }
.series:hover polyline { stroke-width: 3.5 }
)css";

}  // namespace gemmd::load
