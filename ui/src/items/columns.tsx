import type { Item } from "../bindings";
import type { Column } from "../components/Grid";
import { time, title } from "../words";
import { advice } from "../words/messages";
import { keyText, valuesLine } from "./values";

export const ROW_HEIGHT = 50;

export const ROW: Column<Item> = {
  title: "Row",
  width: "24%",
  cell: (item) => (
    <>
      <div className="clip">{item.table ?? title(item.kind)}</div>
      <div className="clip mono muted">{keyText(item.key)}</div>
    </>
  ),
};

export const WHAT: Column<Item> = {
  title: "What happened",
  cell: (item) => {
    const [values, cause] = [valuesLine(item), advice(item.cause)];
    if (values === "") return <div className="two-lines">{cause}</div>;
    return (
      <>
        <div className="clip">{values}</div>
        <div className="clip small muted">{cause}</div>
      </>
    );
  },
};

export const WHEN: Column<Item> = {
  title: "When",
  width: 160,
  cell: (item) => (
    <>
      <div className="clip">{time(item.other?.at ?? item.at)}</div>
      {item.other && <div className="clip small muted">at {item.other.node}</div>}
    </>
  ),
};
