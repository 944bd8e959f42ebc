import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Runs } from "./runs";

export const RunsContext = createContext<Runs>(new Map());

export const useRuns = () => useContext(RunsContext);
