// The host's interfaces, as jco presents those in `wit/`. A function that can fail throws
// an Error whose `payload` is the WIT error.

declare module "haulout:plugin/types@0.1.0" {
  export type Pairs = [string, string][];

  export interface Metadata {
    name: string;
    uid: string;
    labels: Pairs;
    annotations: Pairs;
  }

  export interface Node extends Metadata {
    taints: { key: string; value: string; effect: string }[];
    unschedulable: boolean;
    ready: boolean;
  }

  export interface Pod extends Metadata {
    namespace: string;
    controller?: { apiVersion: string; kind: string; name: string };
    phase: string;
    ready: boolean;
    terminating: boolean;
    startedAt?: bigint;
    emptyDirs: string[];
    claims: string[];
  }

  export interface Request {
    workflow: string;
    reason: string;
    node: Node;
    now: bigint;
  }
}

declare module "haulout:plugin/log@0.1.0" {
  export function write(level: "debug" | "info" | "warn" | "error", message: string): void;
}

declare module "haulout:plugin/target@0.1.0" {
  import type { Pod } from "haulout:plugin/types@0.1.0";

  export function pods(): { pod: Pod; leaves: boolean }[];
  export function departingNodes(): string[];
  export function nodeObject(): string;
  export function podObjects(): string[];
}

declare module "haulout:plugin/kubernetes@0.1.0" {
  export interface Collection {
    apiVersion: string;
    resource: string;
    namespace?: string;
  }

  export interface Query {
    labelSelector?: string;
    fieldSelector?: string;
    limit?: number;
    cursor?: string;
  }

  export function get(collection: Collection, name: string): string | undefined;
  export function list(collection: Collection, query: Query): { items: string[]; next?: string };
}

declare module "haulout:plugin/http@0.1.0" {
  import type { Pairs } from "haulout:plugin/types@0.1.0";

  export function send(request: {
    endpoint: string;
    method: string;
    path: string;
    query: Pairs;
    headers: Pairs;
    body: Uint8Array;
  }): { status: number; headers: Pairs; body: Uint8Array };
}

declare module "haulout:plugin/files@0.1.0" {
  export function read(directory: string, path: string): Uint8Array;
  export function list(directory: string, path: string): string[];
}

// `wit/backend.wit` says what each field means.
declare module "haulout:plugin/storage@0.1.0" {
  import type { Pairs } from "haulout:plugin/types@0.1.0";

  export interface Member {
    id: string;
    node?: string;
    state: "online" | "starting" | "stopping" | "offline" | "faulty";
    healthy: boolean;
    status: string;
    pools: { size: bigint; used: bigint; room: bigint }[];
    open: boolean;
    maxReplicas?: number;
    failureDomain?: string;
    format?: string;
    cloudDrives: boolean;
    details: Pairs;
  }

  export interface Volume {
    id: string;
    name: string;
    kind: "data" | "snapshot" | "system";
    used: bigint;
    replication: number;
    replicas: { member: string; healthy: boolean }[];
    survivesOutage: boolean;
    attachedTo: string[];
    persistentVolume?: string;
    group?: string;
    pinned?: string;
  }

  export interface Cluster {
    problem?: string;
    rebalancing: boolean;
    tolerance?: number;
    members: Member[];
    voters: { member: string; healthy: boolean }[];
    details: Pairs;
  }

  export interface View {
    name: string;
    cluster: Cluster;
    volumes: Volume[];
    evacuates: boolean;
  }

  export function read(): View[];
}

// The project being built, which `haulout plugin build` gives this name.

declare module "haulout-project" {
  const plugin: unknown;
  export default plugin;
}

declare module "haulout-project/package.json" {
  const manifest: {
    name: string;
    version?: string;
    description?: string;
    haulout: { kind: string };
  };
  export default manifest;
}
