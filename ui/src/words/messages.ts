/** The node words its advice for the command line. Where the app has a control for it, that is named instead. */

import { time } from ".";

const CONTROLS: Record<string, string> = {
  "admin invite": "Invite an administrator",
  "admin list": "Remote",
  "bin list": "Bin",
  database: "Change address or password, under Doctor",
  doctor: "Doctor",
  invite: "Invite",
  join: "Join",
  leave: "Leave",
  "node list": "Overview",
  recover: "Recover",
  "remote add": "Add a server, under Remote",
  "remote list": "Remote",
  "review list": "Review",
  status: "Overview",
};

/** A command with options is left as it is, since the app may lack them. */
const COMMAND = /(?:\b([Rr])un )?`branchline ([a-z]+(?: [a-z]+)?)(?: [A-Z]+)?`/g;
const MOMENT = /\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\+00:00/g;

export const advice = (message: string) =>
  message
    .replace(COMMAND, (whole, run: string | undefined, command: string) => {
      const control = CONTROLS[command];
      return control === undefined ? whole : `${run === undefined ? "" : run === "R" ? "Use " : "use "}${control}`;
    })
    .replace("`branchline run` is active", "the server runs")
    .replace("with `references`", "under Tables, More, Undeclared references")
    .replace(/set counters = \[.*\] for this table/, "mark it as a counter under Tables,")
    .replace("name it with --domain NAME", "give it a domain name")
    .replace("another --domain NAME", "another domain name");

/** For sentences about a row: moments are shown in local time. */
export const localTimes = (sentence: string) => sentence.replace(MOMENT, (moment) => time(moment.replace(" ", "T")));
