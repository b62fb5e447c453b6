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
  key: string;
  unit?: string;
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
  failures: { seq: number; job?: string; reason: string }[] | null;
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

/** The figures that a model and each of its units have. */
interface Errors {
  promised_rmse?: number;
  labels: number;
  rmse?: number;
  bias?: number;
  coverage?: number;
  last_row?: { time: string };
  last_label?: { time: string };
}

interface Summary extends Errors {
  method: string;
  target?: string;
  grouped?: boolean;
  by?: string;
  units?: number;
  interval?: number;
  statuses: Record<string, number>;
  alarms?: { rows: number; episodes: number; open: number };
}

interface Unit extends Errors {
  name: string;
  problems: Problem[] | null;
  rows: number;
  statistic?: number;
}

/** live.View, which describes its parts. */
interface Past {
  clock: Clock;
  unit?: string;
  labels: (Row & { label: Value })[] | null;
  rows: Row[] | null;
  load: Steps;
  trend: Steps;
  episodes: Episode[] | null;
  units?: Unit[];
}

interface Clock {
  kind: "arrival" | "instant" | "local" | "number";
  zone?: string;
}

type Value = number | null | undefined;

interface Row {
  time: number;
  prediction?: Value;
  lower?: Value;
  upper?: Value;
  t2?: Value;
  spe?: Value;
  alarm?: boolean;
}

interface Steps {
  seconds: number;
  points: [time: number, Value, Value][] | null;
}

interface Episode {
  number: number;
  job: string;
  unit?: string;
  start: Value;
  end?: Value;
  open?: boolean;
  rows: number;
  peak: Value;
  peak_of?: string;
  suspects: string;
  reading?: string;
}

// The page's own types.

type Content = Node | string;

/** Either may be empty. */
interface Route {
  name: string;
  unit: string;
}

interface Line {
  label: string;
  values: (number | null)[];
  /** Two edges in a row are a band's lower and upper bound. Flags are dots that read as yes or no. */
  mark: "line" | "dashes" | "level" | "dots" | "flags" | "edge";
  ink: "first" | "second" | "faint" | "urgent";
}

interface Chart {
  id: string;
  title: string;
  clock: Clock;
  times: number[];
  /** Its points come at a steady pace, so its lines break where they did not. */
  regular?: boolean;
  lines: Line[];
  scale?: "log" | "from zero";
}
