// What /api/models and /api/models/NAME give. Go's empty lists are null.

interface Overview {
  now: string;
  read?: string;
  stale?: string;
  problems: Problem[] | null;
  models: Model[] | null;
  workers: { id: string; host: string; pid: number }[] | null;
}

interface Problem {
  text: string;
  urgent?: boolean;
}

interface Model {
  name: string;
  backlog: number;
  input_bytes: number;
  input_limit: number;
  result_bytes: number;
  result_limit: number;
  workers?: string[];
  notes?: string[];
  jobs: Job[] | null;
  failures: { seq: number; job?: string; reason: string }[];
  live?: Summary;
  problems: Problem[] | null;
  history?: Past;
}

interface Job {
  name: string;
  waiting: number;
  ended: boolean;
  sinks: { name: string; done: boolean; guest?: boolean; stalled_ns?: number }[];
}

interface Summary {
  method: string;
  target?: string;
  grouped?: boolean;
  promised_rmse?: number;
  interval?: number;
  labels: number;
  rmse?: number;
  bias?: number;
  coverage?: number;
  last_row?: { time: string };
  last_label?: { time: string };
  statuses: Record<string, number>;
  alarms?: { rows: number; episodes: number; open: number };
}

/** A time in seconds since 1970, and some values. */
type Point = [number, ...(number | null)[]];

interface Past {
  labels: Point[] | null;
  rows: Point[] | null;
  load: { seconds: number; points: Point[] | null };
  trend: { points: Point[] | null };
  episodes: Episode[] | null;
}

interface Episode {
  number: number;
  job: string;
  group?: string;
  start?: string;
  end?: string;
  rows: number;
  peak: number;
  suspects: string;
  raised: number;
  cleared?: number;
}

interface Line {
  label: string;
  values: (number | null)[];
  mark: "line" | "dashes" | "dots" | "edge";
  ink: "first" | "second" | "faint" | "urgent";
}

interface Chart {
  title: string;
  /** The title of an x axis that counts back from the newest, or nothing for one of time. */
  counts?: string;
  x: number[];
  lines: Line[];
  scale?: "log" | "from zero";
}
