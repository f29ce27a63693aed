--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: _sqlx_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);


--
-- Name: agents; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.agents (
    sweep_id text NOT NULL,
    attempt bigint NOT NULL,
    node bigint NOT NULL,
    name text
);


--
-- Name: check_nodes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.check_nodes (
    check_id text NOT NULL,
    node bigint NOT NULL,
    name text,
    rack text,
    joined text,
    withdrawal text,
    heard_ms bigint DEFAULT 0 NOT NULL,
    missed_ms bigint,
    is_silent bigint DEFAULT 0 NOT NULL
);


--
-- Name: check_tasks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.check_tasks (
    check_id text NOT NULL,
    round bigint NOT NULL,
    node bigint NOT NULL,
    task text NOT NULL,
    report text
);


--
-- Name: checks; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.checks (
    id text NOT NULL,
    cluster text NOT NULL,
    spec text NOT NULL,
    expected text NOT NULL,
    nodes bigint NOT NULL,
    phase text NOT NULL,
    is_cancelled bigint DEFAULT 0 NOT NULL,
    round bigint DEFAULT 0 NOT NULL,
    summary text NOT NULL,
    results text NOT NULL,
    created_ms bigint NOT NULL,
    round_ms bigint NOT NULL,
    timed_ms bigint NOT NULL
);


--
-- Name: choices; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.choices (
    cluster text NOT NULL,
    job text NOT NULL,
    run text NOT NULL,
    role text NOT NULL,
    round bigint NOT NULL,
    choice text NOT NULL
);


--
-- Name: clusters; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.clusters (
    name text NOT NULL,
    current_revision bigint NOT NULL,
    latest_revision bigint NOT NULL,
    deletions bigint DEFAULT 0 NOT NULL
);


--
-- Name: deleted_revisions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.deleted_revisions (
    cluster text NOT NULL,
    revision bigint NOT NULL,
    digest text NOT NULL
);


--
-- Name: evidence; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.evidence (
    cluster text NOT NULL,
    revision bigint NOT NULL,
    precedence bigint NOT NULL,
    sweep_id text NOT NULL
);


--
-- Name: imported_rules; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.imported_rules (
    sweep_id text NOT NULL,
    rules text NOT NULL
);


--
-- Name: job_dumps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.job_dumps (
    cluster text NOT NULL,
    job text NOT NULL,
    name text NOT NULL,
    bytes bigint NOT NULL,
    kept_at bigint NOT NULL,
    content text NOT NULL
);


--
-- Name: job_usage; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.job_usage (
    cluster text NOT NULL,
    day bigint NOT NULL,
    times text NOT NULL
);


--
-- Name: jobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.jobs (
    cluster text NOT NULL,
    id text NOT NULL,
    judge text NOT NULL,
    has_findings bigint NOT NULL,
    urgency bigint NOT NULL,
    started_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    summary text,
    record text
);


--
-- Name: judges; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.judges (
    id text NOT NULL,
    renewed_at_ms bigint NOT NULL
);


--
-- Name: node_verdicts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.node_verdicts (
    cluster text NOT NULL,
    name text NOT NULL,
    backend text NOT NULL,
    check_id text NOT NULL,
    checked_ms bigint NOT NULL,
    verdict text NOT NULL,
    is_latest bigint NOT NULL,
    is_baseline bigint NOT NULL,
    hardware text NOT NULL,
    call_bytes bigint NOT NULL,
    result text NOT NULL
);


--
-- Name: pins; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.pins (
    cluster text NOT NULL,
    job text NOT NULL,
    revision bigint NOT NULL,
    traits text NOT NULL,
    expires_at bigint NOT NULL,
    run text DEFAULT ''::text NOT NULL,
    is_unique bigint DEFAULT 0 NOT NULL,
    digest text,
    secret text,
    address text DEFAULT ''::text NOT NULL,
    fetched_at bigint
);


--
-- Name: recordings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.recordings (
    id text NOT NULL,
    series text NOT NULL,
    sweep_id text NOT NULL,
    wrong_on text NOT NULL,
    recording text NOT NULL,
    cluster text DEFAULT ''::text NOT NULL
);


--
-- Name: relayed_reports; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.relayed_reports (
    judge text NOT NULL,
    created_at bigint NOT NULL,
    reports text NOT NULL
);


--
-- Name: reports; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.reports (
    sweep_id text NOT NULL,
    trial bigint NOT NULL,
    attempt bigint NOT NULL,
    node bigint NOT NULL,
    elapsed_seconds double precision NOT NULL,
    outcome text NOT NULL,
    findings text
);


--
-- Name: revisions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.revisions (
    cluster text NOT NULL,
    revision bigint NOT NULL,
    parent bigint NOT NULL,
    sweep_id text NOT NULL,
    profiles text NOT NULL,
    origins text NOT NULL,
    awaits_approval bigint NOT NULL,
    created_at bigint NOT NULL,
    is_undo bigint DEFAULT 0 NOT NULL,
    made_from text
);


--
-- Name: samples; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.samples (
    sweep_id text NOT NULL,
    trial bigint NOT NULL,
    repeat bigint NOT NULL,
    candidate_us double precision NOT NULL,
    default_us double precision
);


--
-- Name: slow_hosts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.slow_hosts (
    cluster text NOT NULL,
    host text NOT NULL,
    named_at bigint NOT NULL,
    naming text NOT NULL
);


--
-- Name: standings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.standings (
    cluster text NOT NULL,
    shape text NOT NULL,
    collective text NOT NULL,
    sweep_id text NOT NULL,
    is_imported bigint NOT NULL,
    standing text NOT NULL
);


--
-- Name: sweeps; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sweeps (
    id text NOT NULL,
    name text,
    cluster text NOT NULL,
    spec text NOT NULL,
    phase text NOT NULL,
    message text,
    attempt bigint NOT NULL,
    fingerprint text,
    network text,
    findings text,
    stage text,
    trials bigint NOT NULL,
    spent_seconds double precision NOT NULL,
    revision bigint,
    results text NOT NULL,
    workloads text DEFAULT '[]'::text NOT NULL,
    rejected text NOT NULL,
    comparison text,
    is_expired bigint DEFAULT 0 NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    holds text DEFAULT '[]'::text NOT NULL
);


--
-- Name: tallies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tallies (
    cluster text NOT NULL,
    name text NOT NULL,
    value double precision NOT NULL
);


--
-- Name: trials; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.trials (
    sweep_id text NOT NULL,
    number bigint NOT NULL,
    collective text NOT NULL,
    bytes bigint NOT NULL,
    request text NOT NULL,
    result text,
    outcome text
);


--
-- Name: write_probe; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.write_probe (
    id bigint NOT NULL,
    padding text NOT NULL
);


--
-- Data for Name: _sqlx_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	initial	2027-01-02 14:07:35.824901+00	t	\\x2be880e195902295064329fd13a87fec52efcaf58f9d0e0a76d89dd3e4b1cec8627fa95e263a3dce8fdd67ad2146c5c3	135736002
2	pins	2027-01-02 14:07:35.964534+00	t	\\xf4c6541b217aaf7afb9851c114690dac8bc9ce5e84772db80f94c89dfd872d2ef23ac8bfd6bdc1eee2f5314d3d07d85e	28275721
3	write probe	2027-01-02 14:07:35.996446+00	t	\\x98e2ecc9cc439003181e13c605bb297530c86877a02a2b6b2fab80c54d2fc2d846d1a5e82b195430d24726e4a224c926	6139296
4	holds	2027-01-02 14:07:36.00456+00	t	\\x5b14d6db5ac4409bdf25f52e8002796380fc66ccd90403e7f9f8822a267b832917364051e054e3873717942bb15c36ac	908954
5	jobs	2027-01-02 14:07:36.008519+00	t	\\xfe21844f863f478f4ea57d253bce0b990b96047c2f88468a6381aabfd10ef53bc9f1cd31425024fdba3e37029e81711c	33618574
6	checks	2027-01-02 14:07:36.043562+00	t	\\xefa55dc96f27dca3265896af91d3202e9d4d7285e2babdd0bbd43dd3f57843f12fcd38ba0abfad657254c4e3f7e4e570	17162715
7	deletion	2027-01-02 14:07:36.061218+00	t	\\xb1a358f9a9620ed2295887321670db683c8f0aad289f3cd8bcedadc97ef813fd45f316c99bdc5f1d995b1e4b89a85be3	21484272
\.


--
-- Data for Name: agents; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.agents (sweep_id, attempt, node, name) FROM stdin;
01a2d6ba-3095-74e1-8024-a5f990998665	1	0	vm
01a2d6ba-3481-7515-b4aa-de37452b888f	1	0	vm
01a2d6ba-38bf-74db-85e5-83731b7064eb	1	0	vm
\.


--
-- Data for Name: check_nodes; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.check_nodes (check_id, node, name, rack, joined, withdrawal, heard_ms, missed_ms, is_silent) FROM stdin;
01a2d6ba-4131-720f-b44a-f47c95c08587	0	vm	\N	{"node":0,"name":"vm","rack":null,"address":"127.0.0.1","parts":{"hardware":"AMD EPYC","gpus":[],"rails":[{"number":0,"adapter":null,"port":35173}],"adapters":[],"findings":[]}}	\N	1798898860463	\N	0
\.


--
-- Data for Name: check_tasks; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.check_tasks (check_id, round, node, task, report) FROM stdin;
01a2d6ba-4131-720f-b44a-f47c95c08587	0	0	{"round":0,"within":true,"pairings":[]}	{"node":0,"round":0,"sent":[],"within":[{"result":"Measured","bytesPerSecond":6308272452.520096,"quarters":[2616633720.2740684,1147997728.2310054,2659945411.395666,735777864.9198763],"noise":0.2069726969495157,"latencyUs":7.3685,"packets":0,"resent":0}],"errors":{}}
\.


--
-- Data for Name: checks; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.checks (id, cluster, spec, expected, nodes, phase, is_cancelled, round, summary, results, created_ms, round_ms, timed_ms) FROM stdin;
01a2d6ba-4131-720f-b44a-f47c95c08587	local	{"cluster":"local","backend":"Cpu","thorough":false,"resetHistory":false,"startTimeoutSeconds":60}	[{"name":null,"rack":null}]	1	Succeeded	0	1	{"verdicts":{"Healthy":1},"findings":{},"pairs":{"measured":0,"total":0}}	{"nodes":[{"name":"vm","verdict":"Healthy","reason":"no other node has its hardware, so its speed is compared only with its earlier checks","code":null,"rack":null,"hardware":"AMD EPYC","adapters":[],"rails":[{"rail":0,"adapter":null,"sent":null,"received":null,"typical":null,"partners":[],"isAtFault":false}],"gpuLinks":[]}],"findings":[],"rounds":1,"pairs":{"measured":0,"total":0},"matrix":[],"notes":[]}	1798898860389	1798898860463	1798898860389
\.


--
-- Data for Name: choices; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.choices (cluster, job, run, role, round, choice) FROM stdin;
\.


--
-- Data for Name: clusters; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.clusters (name, current_revision, latest_revision, deletions) FROM stdin;
local	4	4	0
\.


--
-- Data for Name: deleted_revisions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.deleted_revisions (cluster, revision, digest) FROM stdin;
\.


--
-- Data for Name: evidence; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.evidence (cluster, revision, precedence, sweep_id) FROM stdin;
local	1	0	01a2d6ba-3095-74e1-8024-a5f990998665
local	2	0	01a2d6ba-3481-7515-b4aa-de37452b888f
local	2	1	01a2d6ba-3095-74e1-8024-a5f990998665
local	3	0	01a2d6ba-38bf-74db-85e5-83731b7064eb
local	3	1	01a2d6ba-3481-7515-b4aa-de37452b888f
local	3	2	01a2d6ba-3095-74e1-8024-a5f990998665
local	4	0	01a2d6ba-3e2a-7186-ab75-d60c5c62ac6f
local	4	1	01a2d6ba-3481-7515-b4aa-de37452b888f
local	4	2	01a2d6ba-3095-74e1-8024-a5f990998665
\.


--
-- Data for Name: imported_rules; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.imported_rules (sweep_id, rules) FROM stdin;
01a2d6ba-3e2a-7186-ab75-d60c5c62ac6f	[{"collective":"AllReduce","minBytes":1048576,"maxBytes":2097152,"algorithm":"Tree","protocol":null,"channels":null,"chunkBytes":null,"settings":{},"speedup":2.0,"speedupInterval":null,"unconfirmed":true}]
\.


--
-- Data for Name: job_dumps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.job_dumps (cluster, job, name, bytes, kept_at, content) FROM stdin;
\.


--
-- Data for Name: job_usage; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.job_usage (cluster, day, times) FROM stdin;
local	20820	{"calls":[{"kind":{"backend":"Cpu","nodes":2,"ranks":4,"ranksPerNode":2,"collective":"AllReduce","datatype":"F32","setting":null,"revision":null},"maxBytes":65536,"calls":1520,"seconds":0.045599999999999995,"transferSeconds":0.045599999999999995}],"otherSeconds":0.0}
\.


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.jobs (cluster, id, judge, has_findings, urgency, started_at, updated_at, summary, record) FROM stdin;
local	hung		1	0	1798898862	1798898862	{"cluster":"local","id":"hung","state":"Failed","findings":[{"code":"collective-timeout","severity":"Error","summary":"Rank 3 froze or cannot be reached.","evidence":"ranks 0-2 waited for rank 3 in call 42 (AllReduce) of group 9e3779b9; in all, 3 other ranks waited; rank 3 has no heartbeat, so its whole process is stopped","file":"","line":0,"advice":"Look at the culprit's stack and log. The other ranks only waited for it.","culprits":[{"rank":3,"host":"node-1","gpu":1}]}],"waiting":null,"nodes":2,"ranks":4,"startedAt":1798898862,"updatedAt":1798898862}	{"activity":{"revision":null,"silentNodes":0,"waits":[{"group":"9e3779b9","call":"AllReduce 42","waiting":"0-2","awaited":"3"}],"shownRanks":[{"rank":0,"host":"node-0","gpu":0,"activity":"Waiting","stillSeconds":8.0,"calls":[{"group":"9e3779b9","call":"AllReduce 41","bytes":26214400,"beganSecondsAgo":8.25,"seconds":0.0018},{"group":"9e3779b9","call":"AllReduce 42","bytes":26214400,"beganSecondsAgo":8.0,"seconds":null}],"timeline":[["Waiting",100]]},{"rank":1,"host":"node-0","gpu":1,"activity":"Waiting","stillSeconds":8.0,"calls":[{"group":"9e3779b9","call":"AllReduce 41","bytes":26214400,"beganSecondsAgo":8.25,"seconds":0.0018},{"group":"9e3779b9","call":"AllReduce 42","bytes":26214400,"beganSecondsAgo":8.0,"seconds":null}],"timeline":[["Waiting",100]]},{"rank":2,"host":"node-1","gpu":0,"activity":"Waiting","stillSeconds":8.0,"calls":[{"group":"9e3779b9","call":"AllReduce 41","bytes":26214400,"beganSecondsAgo":8.25,"seconds":0.0018},{"group":"9e3779b9","call":"AllReduce 42","bytes":26214400,"beganSecondsAgo":8.0,"seconds":null}],"timeline":[["Waiting",100]]},{"rank":3,"host":"node-1","gpu":1,"activity":"Frozen","stillSeconds":8.0,"calls":[{"group":"9e3779b9","call":"AllReduce 41","bytes":26214400,"beganSecondsAgo":8.25,"seconds":0.0018}],"timeline":[["Frozen",20]]}],"history":[{"code":"collective-timeout","severity":"Error","summary":"Rank 3 froze or cannot be reached.","evidence":"ranks 0-2 waited for rank 3 in call 42 (AllReduce) of group 9e3779b9; in all, 3 other ranks waited; rank 3 has no heartbeat, so its whole process is stopped","file":"","line":0,"advice":"Look at the culprit's stack and log. The other ranks only waited for it.","culprits":[{"rank":3,"host":"node-1","gpu":1}],"firstAt":1798898862,"lastAt":1798898862}]},"times":{"calls":[{"kind":{"backend":"Cpu","nodes":2,"ranks":4,"ranksPerNode":2,"collective":"AllReduce","datatype":"F32","setting":null,"revision":null},"maxBytes":65536,"calls":1520,"seconds":0.045599999999999995,"transferSeconds":0.045599999999999995}],"otherSeconds":0.0}}
\.


--
-- Data for Name: judges; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.judges (id, renewed_at_ms) FROM stdin;
506e98e822fe4042b0adc8c1f7cd2e0a	1798898862230
\.


--
-- Data for Name: node_verdicts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.node_verdicts (cluster, name, backend, check_id, checked_ms, verdict, is_latest, is_baseline, hardware, call_bytes, result) FROM stdin;
local	vm	Cpu	01a2d6ba-4131-720f-b44a-f47c95c08587	1798898860463	Healthy	1	1	AMD EPYC	1048576	{"name":"vm","verdict":"Healthy","reason":"no other node has its hardware, so its speed is compared only with its earlier checks","code":null,"rack":null,"hardware":"AMD EPYC","adapters":[],"rails":[{"rail":0,"adapter":null,"sent":null,"received":null,"typical":null,"partners":[],"isAtFault":false}],"gpuLinks":[]}
\.


--
-- Data for Name: pins; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.pins (cluster, job, revision, traits, expires_at, run, is_unique, digest, secret, address, fetched_at) FROM stdin;
local	pinned	1	{"version":null,"gpu":null,"shape":null}	4952502463		0	efa6dd75b39528fc	6fae8374e30542469e9a1d49a853fe78	127.0.0.1	1798898863
\.


--
-- Data for Name: recordings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.recordings (id, series, sweep_id, wrong_on, recording, cluster) FROM stdin;
7fb6995a9bf251c1d4e31fb721ad057c5e7ca61d28e73586b8dc0fe7cdf71dd9	a0a037acc6b4ce666c956be616aa8bf27459fee83e44435c71721943de3b4a87	01a2d6ba-3e2a-7186-ab75-d60c5c62ac6f		{"run":"4151ac65b6e7d4fe79d7ee9f6c674e0d298ca6eb8f0be571454d5a8e35495cca","testbed":{"hosts":["birch"],"fingerprint":{"gpu":"Made-up GPU","ncclVersion":"2.29.2","source":"nccl-tests"},"nodes":1,"ranks":8,"datatype":"F32"},"collective":"AllReduce","forced":{"variables":{},"algorithm":null,"protocol":null,"channels":null,"pinsChannels":false,"enablesLl128":false},"fault":null,"times":[{"bytes":1048576,"timeUs":100.0,"isChecked":true,"observed":null},{"bytes":2097152,"timeUs":200.0,"isChecked":true,"observed":null}]}	local
7d6b409f100036ed5bcf3f97ba80ec35335a827aa668f034a363618945091cc2	a0a037acc6b4ce666c956be616aa8bf27459fee83e44435c71721943de3b4a87	01a2d6ba-3e2a-7186-ab75-d60c5c62ac6f		{"run":"93bb5e8836ab8d08ca19abd77836dbb23584b338ec5a83c9de98c13ef7cf3d2e","testbed":{"hosts":["birch"],"fingerprint":{"gpu":"Made-up GPU","ncclVersion":"2.29.2","source":"nccl-tests"},"nodes":1,"ranks":8,"datatype":"F32"},"collective":"AllReduce","forced":{"variables":{"NCCL_ALGO":"Tree"},"algorithm":"Tree","protocol":null,"channels":null,"pinsChannels":false,"enablesLl128":false},"fault":null,"times":[{"bytes":1048576,"timeUs":50.0,"isChecked":true,"observed":null},{"bytes":2097152,"timeUs":100.0,"isChecked":true,"observed":null}]}	local
\.


--
-- Data for Name: relayed_reports; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.relayed_reports (judge, created_at, reports) FROM stdin;
\.


--
-- Data for Name: reports; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.reports (sweep_id, trial, attempt, node, elapsed_seconds, outcome, findings) FROM stdin;
01a2d6ba-3095-74e1-8024-a5f990998665	0	1	0	0.284653991	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[43.36447580645161,10.466725806451613,68.66164516129032,59.77148387096774,10.042532258064515]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[35.84861764705882,52.429169117647064,69.9460955882353,10.02719117647059,49.32549264705882]}}	\N
01a2d6ba-3095-74e1-8024-a5f990998665	1	1	0	0.155750106	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[18.762966666666667,62.81561111111111,18.03397777777778,46.93838888888889,117.36994444444444]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[15.980678832116789,10.726299270072992,97.23346715328468,10.282693430656934,31.219890510948904]}}	\N
01a2d6ba-3095-74e1-8024-a5f990998665	2	1	0	0.13594301	{"result":"Stepped","observed":[{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768}],"candidateUs":[1137.593,1464.036],"defaultUs":[1090.305,768.612]}	\N
01a2d6ba-3481-7515-b4aa-de37452b888f	0	1	0	0.306398402	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[113.92161403508773,11.622438596491229,10.520228070175438,132.93573684210526,90.81019298245613]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[56.886497382198954,53.6422722513089,42.60341361256545,31.479534031413614,16.949842931937173]}}	\N
01a2d6ba-3481-7515-b4aa-de37452b888f	1	1	0	0.122143785	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[3259.535,17.623,2684.746,19.277,17.333]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[59.63897487437186,30.614065326633163,10.497693467336685,62.31609547738694,10.681155778894473]}}	\N
01a2d6ba-38bf-74db-85e5-83731b7064eb	0	1	0	0.247095346	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[62.65136633663366,16.59029207920792,28.159628712871285,8.425965346534653,8.476321782178218]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[12.434512562814069,8.450844221105529,8.459251256281407,8.55880904522613,28.745361809045228]}}	\N
01a2d6ba-38bf-74db-85e5-83731b7064eb	1	1	0	0.180311349	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[14.723452830188679,15.293138364779873,71.35630188679245,35.58435849056603,83.7919748427673]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[25.8090641025641,12.091452991452991,22.199200854700855,22.28925213675214,56.42987606837607]}}	\N
\.


--
-- Data for Name: revisions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.revisions (cluster, revision, parent, sweep_id, profiles, origins, awaits_approval, created_at, is_undo, made_from) FROM stdin;
local	1	0	01a2d6ba-3095-74e1-8024-a5f990998665	[{"formatVersion":1,"cluster":"local","revision":1,"digest":"sha256:a0a7e917314fb8263ec55b010ef5502a8003a08b103826a1362a62d45f2912b3","backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.2.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{"net":{"parallelism":"Data","datatype":"F32","bytes":null,"gatherBytes":null,"rules":[],"speedup":null,"speedupInterval":null}},"rules":[]}]	[{"shape":{"backend":"Cpu","nodes":1,"ranks":2},"fingerprint":"828a857899aab36f","collective":"AllReduce","sweep":"01a2d6ba-3095-74e1-8024-a5f990998665","revision":1,"measuredAt":1798898856}]	0	1798898856	0	\N
local	2	1	01a2d6ba-3481-7515-b4aa-de37452b888f	[{"formatVersion":1,"cluster":"local","revision":2,"digest":"sha256:a0a7e917314fb8263ec55b010ef5502a8003a08b103826a1362a62d45f2912b3","backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.2.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{"net":{"parallelism":"Data","datatype":"F32","bytes":null,"gatherBytes":null,"rules":[],"speedup":null,"speedupInterval":null}},"rules":[]}]	[{"shape":{"backend":"Cpu","nodes":1,"ranks":2},"fingerprint":"828a857899aab36f","collective":"AllReduce","sweep":"01a2d6ba-3481-7515-b4aa-de37452b888f","revision":2,"measuredAt":1798898857}]	0	1798898857	0	\N
local	3	2	01a2d6ba-38bf-74db-85e5-83731b7064eb	[{"formatVersion":1,"cluster":"local","revision":3,"digest":"sha256:a0a7e917314fb8263ec55b010ef5502a8003a08b103826a1362a62d45f2912b3","backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.2.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{"net":{"parallelism":"Data","datatype":"F32","bytes":null,"gatherBytes":null,"rules":[],"speedup":null,"speedupInterval":null}},"rules":[]}]	[{"shape":{"backend":"Cpu","nodes":1,"ranks":2},"fingerprint":"828a857899aab36f","collective":"AllReduce","sweep":"01a2d6ba-38bf-74db-85e5-83731b7064eb","revision":3,"measuredAt":1798898858}]	1	1798898858	0	\N
local	4	2	01a2d6ba-3e2a-7186-ab75-d60c5c62ac6f	[{"formatVersion":1,"cluster":"local","revision":4,"digest":"sha256:a0a7e917314fb8263ec55b010ef5502a8003a08b103826a1362a62d45f2912b3","backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.2.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{"net":{"parallelism":"Data","datatype":"F32","bytes":null,"gatherBytes":null,"rules":[],"speedup":null,"speedupInterval":null}},"rules":[]},{"formatVersion":1,"cluster":"local","revision":4,"digest":"sha256:c2db637d4d4cb653fe32daeef9d1b73814d8c16556e94ad3b621531cd0622e72","backend":"Nccl","nodes":1,"ranks":8,"fingerprint":{"gpu":"Made-up GPU","ncclVersion":"2.29.2","source":"nccl-tests"},"env":{},"order":null,"buckets":{},"rules":[{"collective":"AllReduce","minBytes":1048576,"maxBytes":2097152,"algorithm":"Tree","protocol":null,"channels":null,"chunkBytes":null,"settings":{},"speedup":2.0,"speedupInterval":null,"unconfirmed":true}]}]	[{"shape":{"backend":"Cpu","nodes":1,"ranks":2},"fingerprint":"828a857899aab36f","collective":"AllReduce","sweep":"01a2d6ba-3481-7515-b4aa-de37452b888f","revision":2,"measuredAt":1798898857},{"shape":{"backend":"Nccl","nodes":1,"ranks":8},"fingerprint":"42867cda67bb88aa","collective":"AllReduce","sweep":"01a2d6ba-3e2a-7186-ab75-d60c5c62ac6f","revision":4,"measuredAt":1798898860}]	0	1798898860	0	\N
\.


--
-- Data for Name: samples; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.samples (sweep_id, trial, repeat, candidate_us, default_us) FROM stdin;
01a2d6ba-3095-74e1-8024-a5f990998665	0	0	43.36447580645161	35.84861764705882
01a2d6ba-3095-74e1-8024-a5f990998665	0	1	10.466725806451613	52.429169117647064
01a2d6ba-3095-74e1-8024-a5f990998665	0	2	68.66164516129032	69.9460955882353
01a2d6ba-3095-74e1-8024-a5f990998665	0	3	59.77148387096774	10.02719117647059
01a2d6ba-3095-74e1-8024-a5f990998665	0	4	10.042532258064515	49.32549264705882
01a2d6ba-3095-74e1-8024-a5f990998665	1	0	18.762966666666667	15.980678832116789
01a2d6ba-3095-74e1-8024-a5f990998665	1	1	62.81561111111111	10.726299270072992
01a2d6ba-3095-74e1-8024-a5f990998665	1	2	18.03397777777778	97.23346715328468
01a2d6ba-3095-74e1-8024-a5f990998665	1	3	46.93838888888889	10.282693430656934
01a2d6ba-3095-74e1-8024-a5f990998665	1	4	117.36994444444444	31.219890510948904
01a2d6ba-3481-7515-b4aa-de37452b888f	0	0	113.92161403508773	56.886497382198954
01a2d6ba-3481-7515-b4aa-de37452b888f	0	1	11.622438596491229	53.6422722513089
01a2d6ba-3481-7515-b4aa-de37452b888f	0	2	10.520228070175438	42.60341361256545
01a2d6ba-3481-7515-b4aa-de37452b888f	0	3	132.93573684210526	31.479534031413614
01a2d6ba-3481-7515-b4aa-de37452b888f	0	4	90.81019298245613	16.949842931937173
01a2d6ba-3481-7515-b4aa-de37452b888f	1	0	3259.535	59.63897487437186
01a2d6ba-3481-7515-b4aa-de37452b888f	1	1	17.623	30.614065326633163
01a2d6ba-3481-7515-b4aa-de37452b888f	1	2	2684.746	10.497693467336685
01a2d6ba-3481-7515-b4aa-de37452b888f	1	3	19.277	62.31609547738694
01a2d6ba-3481-7515-b4aa-de37452b888f	1	4	17.333	10.681155778894473
01a2d6ba-38bf-74db-85e5-83731b7064eb	0	0	62.65136633663366	12.434512562814069
01a2d6ba-38bf-74db-85e5-83731b7064eb	0	1	16.59029207920792	8.450844221105529
01a2d6ba-38bf-74db-85e5-83731b7064eb	0	2	28.159628712871285	8.459251256281407
01a2d6ba-38bf-74db-85e5-83731b7064eb	0	3	8.425965346534653	8.55880904522613
01a2d6ba-38bf-74db-85e5-83731b7064eb	0	4	8.476321782178218	28.745361809045228
01a2d6ba-38bf-74db-85e5-83731b7064eb	1	0	14.723452830188679	25.8090641025641
01a2d6ba-38bf-74db-85e5-83731b7064eb	1	1	15.293138364779873	12.091452991452991
01a2d6ba-38bf-74db-85e5-83731b7064eb	1	2	71.35630188679245	22.199200854700855
01a2d6ba-38bf-74db-85e5-83731b7064eb	1	3	35.58435849056603	22.28925213675214
01a2d6ba-38bf-74db-85e5-83731b7064eb	1	4	83.7919748427673	56.42987606837607
\.


--
-- Data for Name: slow_hosts; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.slow_hosts (cluster, host, named_at, naming) FROM stdin;
\.


--
-- Data for Name: standings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.standings (cluster, shape, collective, sweep_id, is_imported, standing) FROM stdin;
local	backend=Cpu nodes=1 ranks=2	AllReduce	01a2d6ba-38bf-74db-85e5-83731b7064eb	0	{"cluster":"local","shape":{"backend":"Cpu","nodes":1,"ranks":2},"collective":"AllReduce","sweep":"01a2d6ba-38bf-74db-85e5-83731b7064eb","rungs":[{"size":65536,"measured":65536,"defaultUs":17.316856708757463,"tunedUs":17.316856708757463,"speedup":1.0,"change":2.1390414233350414}],"rejected":0,"trend":{"compared":1,"slower":0,"faster":1}}
local	backend=Nccl nodes=1 ranks=8	AllReduce	01a2d6ba-3e2a-7186-ab75-d60c5c62ac6f	1	{"cluster":"local","shape":{"backend":"Nccl","nodes":1,"ranks":8},"collective":"AllReduce","sweep":"01a2d6ba-3e2a-7186-ab75-d60c5c62ac6f","rungs":[{"size":1048576,"measured":1048576,"defaultUs":100.0,"tunedUs":50.0,"speedup":2.0,"change":null},{"size":4194304,"measured":2097152,"defaultUs":200.0,"tunedUs":100.0,"speedup":2.0,"change":null}],"rejected":0,"trend":null}
\.


--
-- Data for Name: sweeps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sweeps (id, name, cluster, spec, phase, message, attempt, fingerprint, network, findings, stage, trials, spent_seconds, revision, results, workloads, rejected, comparison, is_expired, created_at, updated_at, holds) FROM stdin;
01a2d6ba-3095-74e1-8024-a5f990998665	\N	local	{"cluster":"local","backend":"Cpu","nodes":1,"ranksPerNode":2,"collectives":["AllReduce"],"sizes":{"min":65536,"max":65536,"factor":4},"budgetSeconds":3,"datatype":null,"transport":"Auto","groups":null,"workloads":[{"name":"net","parallelism":"Data","framework":null,"datatype":null,"preset":null,"batch":null,"gigaflops":null,"threads":null,"tensors":[{"bytes":32768,"forwardMicros":0,"backwardMicros":200},{"bytes":32768,"forwardMicros":0,"backwardMicros":0}]}],"search":{"algorithms":["Ring","Tree"],"protocols":null,"channels":[1],"chunkSizes":[65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":false,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"cores":"2","engineVersion":"0.2.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Shm"}	\N	\N	{"purpose":"ScreenStep","progress":1.0}	3	0.576347107	1	[{"nodes":1,"ranks":2,"collective":"AllReduce","bytes":65536,"verdict":"Default","default":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"defaultUs":33.534254079003865,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null}]	[{"name":"net","parallelism":"Data","framework":"Ddp","nodes":1,"ranks":2,"verdict":"Default","default":[{"collective":"AllReduce","bucketBytes":26214400,"candidate":null}],"defaultUs":929.4585,"computeUs":200.0,"winner":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"points":[{"flows":[{"collective":"AllReduce","bucketBytes":262144,"candidate":null}],"stepUs":1300.8145,"rangeUs":[1137.593,1464.036],"speedup":0.7417134087171278,"samples":2}],"failures":[]}]	[]	null	0	1798898856	1798898856	[]
01a2d6ba-3481-7515-b4aa-de37452b888f	\N	local	{"cluster":"local","backend":"Cpu","nodes":1,"ranksPerNode":2,"collectives":["AllReduce"],"sizes":{"min":65536,"max":65536,"factor":4},"budgetSeconds":3,"datatype":null,"transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":["Ring","Tree"],"protocols":null,"channels":[1],"chunkSizes":[65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":false,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"cores":"2","engineVersion":"0.2.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Shm"}	\N	\N	{"purpose":"Screen","progress":1.0}	2	0.428542187	2	[{"nodes":1,"ranks":2,"collective":"AllReduce","bytes":65536,"verdict":"Default","default":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"defaultUs":37.04147382198953,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null}]	[]	[]	{"before":"01a2d6ba-3095-74e1-8024-a5f990998665","after":"01a2d6ba-3481-7515-b4aa-de37452b888f","differences":[],"sizes":[{"nodes":1,"ranks":2,"collective":"AllReduce","bytes":65536,"before":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"beforeUs":33.534254079003865,"after":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"afterUs":37.04147382198953,"noise":1.0892348517081227,"change":"Slower"}],"unmatched":0,"regressions":1}	0	1798898857	1798898857	[]
01a2d6ba-38bf-74db-85e5-83731b7064eb	\N	local	{"cluster":"local","backend":"Cpu","nodes":1,"ranksPerNode":2,"collectives":["AllReduce"],"sizes":{"min":65536,"max":65536,"factor":4},"budgetSeconds":3,"datatype":null,"transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":["Ring","Tree"],"protocols":null,"channels":[1],"chunkSizes":[65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":true,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"cores":"2","engineVersion":"0.2.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Shm"}	\N	\N	{"purpose":"Screen","progress":1.0}	2	0.427406695	3	[{"nodes":1,"ranks":2,"collective":"AllReduce","bytes":65536,"verdict":"Default","default":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"defaultUs":17.316856708757463,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null}]	[]	[]	{"before":"01a2d6ba-3481-7515-b4aa-de37452b888f","after":"01a2d6ba-38bf-74db-85e5-83731b7064eb","differences":[],"sizes":[{"nodes":1,"ranks":2,"collective":"AllReduce","bytes":65536,"before":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"beforeUs":37.04147382198953,"after":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"afterUs":17.316856708757463,"noise":1.0892348517081227,"change":"Faster"}],"unmatched":0,"regressions":0}	0	1798898858	1798898858	[]
01a2d6ba-3e2a-7186-ab75-d60c5c62ac6f	runs	local	{"cluster":"local","backend":"Nccl","nodes":1,"ranksPerNode":8,"collectives":["AllReduce"],"sizes":{"min":1048576,"max":2097152,"factor":4},"budgetSeconds":600,"datatype":"F32","transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":null,"protocols":null,"channels":null,"chunkSizes":null,"bucketSizes":null,"env":null},"maxNoisePercent":65,"requireApproval":false,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"gpu":"Made-up GPU","ncclVersion":"2.29.2","source":"nccl-tests"}	\N	\N	\N	4	0	4	[{"nodes":1,"ranks":8,"collective":"AllReduce","bytes":1048576,"verdict":"Unconfirmed","default":null,"defaultUs":100.0,"winner":{"algorithm":"Tree","protocol":null,"channels":null,"chunkBytes":null},"tuned":null,"tunedUs":50.0,"speedup":2.0,"speedupInterval":null,"overallSpeedup":null},{"nodes":1,"ranks":8,"collective":"AllReduce","bytes":2097152,"verdict":"Unconfirmed","default":null,"defaultUs":200.0,"winner":{"algorithm":"Tree","protocol":null,"channels":null,"chunkBytes":null},"tuned":null,"tunedUs":100.0,"speedup":2.0,"speedupInterval":null,"overallSpeedup":null}]	[]	[]	\N	0	1798898859	1798898860	[]
waiting	\N	local	{"cluster":"local","backend":"Cpu","nodes":1,"ranksPerNode":2,"collectives":["AllReduce"],"sizes":{"min":65536,"max":65536,"factor":4},"budgetSeconds":3,"datatype":null,"transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":["Ring","Tree"],"protocols":null,"channels":[1],"chunkSizes":[65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":true,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Pending	\N	1	\N	\N	\N	\N	0	0	\N	[]	[]	[]	\N	0	1798898863	1798898863	[]
\.


--
-- Data for Name: tallies; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tallies (cluster, name, value) FROM stdin;
local	{"Trials":"Stepped"}	1
local	{"FailedAt":{"backend":"Cpu","nodes":1,"ranks":2}}	0
local	{"RankSeconds":"Cpu"}	2.864591978
local	{"Trials":"Measured"}	6
local	{"Fetches":"Tuned"}	6
\.


--
-- Data for Name: trials; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.trials (sweep_id, number, collective, bytes, request, result, outcome) FROM stdin;
01a2d6ba-3095-74e1-8024-a5f990998665	0	AllReduce	65536	{"number":0,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":2500}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2d6ba-3095-74e1-8024-a5f990998665	1	AllReduce	65536	{"number":1,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":2500}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2d6ba-3095-74e1-8024-a5f990998665	2	AllReduce	65536	{"number":2,"launch":1,"purpose":"ScreenStep","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":null,"profiles":[{"formatVersion":1,"cluster":null,"revision":null,"digest":null,"backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.2.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{},"rules":[]}],"repeats":2,"alone":false,"sampleMicros":0,"step":{"workload":"net","flows":[{"collective":"AllReduce","bucketBytes":262144,"candidate":null}]}}	Stepped	{"result":"Stepped","observed":[{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768}],"candidateUs":[1137.593,1464.036],"defaultUs":[1090.305,768.612]}
01a2d6ba-3481-7515-b4aa-de37452b888f	0	AllReduce	65536	{"number":0,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2d6ba-3481-7515-b4aa-de37452b888f	1	AllReduce	65536	{"number":1,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2d6ba-38bf-74db-85e5-83731b7064eb	0	AllReduce	65536	{"number":0,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2d6ba-38bf-74db-85e5-83731b7064eb	1	AllReduce	65536	{"number":1,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
\.


--
-- Data for Name: write_probe; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.write_probe (id, padding) FROM stdin;
\.


--
-- Name: _sqlx_migrations _sqlx_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);


--
-- Name: agents agents_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_pkey PRIMARY KEY (sweep_id, attempt, node);


--
-- Name: check_nodes check_nodes_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.check_nodes
    ADD CONSTRAINT check_nodes_pkey PRIMARY KEY (check_id, node);


--
-- Name: check_tasks check_tasks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.check_tasks
    ADD CONSTRAINT check_tasks_pkey PRIMARY KEY (check_id, round, node);


--
-- Name: checks checks_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.checks
    ADD CONSTRAINT checks_pkey PRIMARY KEY (id);


--
-- Name: choices choices_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.choices
    ADD CONSTRAINT choices_pkey PRIMARY KEY (cluster, job, run, role, round);


--
-- Name: clusters clusters_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.clusters
    ADD CONSTRAINT clusters_pkey PRIMARY KEY (name);


--
-- Name: deleted_revisions deleted_revisions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deleted_revisions
    ADD CONSTRAINT deleted_revisions_pkey PRIMARY KEY (cluster, revision, digest);


--
-- Name: evidence evidence_pkey1; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.evidence
    ADD CONSTRAINT evidence_pkey1 PRIMARY KEY (cluster, revision, precedence);


--
-- Name: imported_rules imported_rules_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.imported_rules
    ADD CONSTRAINT imported_rules_pkey PRIMARY KEY (sweep_id);


--
-- Name: job_dumps job_dumps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.job_dumps
    ADD CONSTRAINT job_dumps_pkey PRIMARY KEY (cluster, job, name);


--
-- Name: job_usage job_usage_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.job_usage
    ADD CONSTRAINT job_usage_pkey PRIMARY KEY (cluster, day);


--
-- Name: jobs jobs_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (cluster, id);


--
-- Name: judges judges_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.judges
    ADD CONSTRAINT judges_pkey PRIMARY KEY (id);


--
-- Name: node_verdicts node_verdicts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.node_verdicts
    ADD CONSTRAINT node_verdicts_pkey PRIMARY KEY (cluster, name, backend, check_id);


--
-- Name: recordings recordings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.recordings
    ADD CONSTRAINT recordings_pkey PRIMARY KEY (id);


--
-- Name: reports reports_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.reports
    ADD CONSTRAINT reports_pkey PRIMARY KEY (sweep_id, trial, attempt, node);


--
-- Name: revisions revisions_pkey1; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_pkey1 PRIMARY KEY (cluster, revision);


--
-- Name: pins run_pins_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.pins
    ADD CONSTRAINT run_pins_pkey PRIMARY KEY (cluster, job, run);


--
-- Name: samples samples_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY (sweep_id, trial, repeat);


--
-- Name: slow_hosts slow_hosts_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.slow_hosts
    ADD CONSTRAINT slow_hosts_pkey PRIMARY KEY (cluster, host);


--
-- Name: standings standings_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.standings
    ADD CONSTRAINT standings_pkey PRIMARY KEY (cluster, shape, collective);


--
-- Name: sweeps sweeps_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sweeps
    ADD CONSTRAINT sweeps_pkey PRIMARY KEY (id);


--
-- Name: tallies tallies_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (cluster, name);


--
-- Name: trials trials_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trials
    ADD CONSTRAINT trials_pkey PRIMARY KEY (sweep_id, number);


--
-- Name: write_probe write_probe_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.write_probe
    ADD CONSTRAINT write_probe_pkey PRIMARY KEY (id);


--
-- Name: check_nodes_by_name; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX check_nodes_by_name ON public.check_nodes USING btree (check_id, name);


--
-- Name: checks_by_age; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX checks_by_age ON public.checks USING btree (created_ms);


--
-- Name: checks_by_cluster; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX checks_by_cluster ON public.checks USING btree (cluster, created_ms);


--
-- Name: evidence_by_sweep; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX evidence_by_sweep ON public.evidence USING btree (sweep_id);


--
-- Name: jobs_by_age; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_by_age ON public.jobs USING btree (updated_at);


--
-- Name: jobs_by_judge; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX jobs_by_judge ON public.jobs USING btree (judge);


--
-- Name: latest_node_verdicts; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX latest_node_verdicts ON public.node_verdicts USING btree (cluster, verdict) WHERE (is_latest = 1);


--
-- Name: open_check_tasks; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX open_check_tasks ON public.check_tasks USING btree (check_id, round, node) WHERE (report IS NULL);


--
-- Name: pins_by_address; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX pins_by_address ON public.pins USING btree (address, expires_at);


--
-- Name: pins_by_expiry; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX pins_by_expiry ON public.pins USING btree (expires_at);


--
-- Name: pins_by_revision; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX pins_by_revision ON public.pins USING btree (cluster, revision);


--
-- Name: recordings_by_fault; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX recordings_by_fault ON public.recordings USING btree (wrong_on);


--
-- Name: recordings_by_series; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX recordings_by_series ON public.recordings USING btree (series);


--
-- Name: recordings_by_sweep; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX recordings_by_sweep ON public.recordings USING btree (sweep_id);


--
-- Name: revisions_unapproved; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX revisions_unapproved ON public.revisions USING btree (cluster, revision) WHERE (awaits_approval = 1);


--
-- Name: sweeps_by_age; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sweeps_by_age ON public.sweeps USING btree (created_at, id);


--
-- Name: sweeps_by_cluster; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sweeps_by_cluster ON public.sweeps USING btree (cluster, created_at, id);


--
-- Name: sweeps_by_phase; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX sweeps_by_phase ON public.sweeps USING btree (phase, cluster, created_at, id);


--
-- Name: agents agents_sweep_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.agents
    ADD CONSTRAINT agents_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES public.sweeps(id);


--
-- Name: check_nodes check_nodes_check_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.check_nodes
    ADD CONSTRAINT check_nodes_check_id_fkey FOREIGN KEY (check_id) REFERENCES public.checks(id) ON DELETE CASCADE;


--
-- Name: check_tasks check_tasks_check_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.check_tasks
    ADD CONSTRAINT check_tasks_check_id_fkey FOREIGN KEY (check_id) REFERENCES public.checks(id) ON DELETE CASCADE;


--
-- Name: choices choices_cluster_job_run_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.choices
    ADD CONSTRAINT choices_cluster_job_run_fkey FOREIGN KEY (cluster, job, run) REFERENCES public.pins(cluster, job, run) ON DELETE CASCADE;


--
-- Name: evidence evidence_cluster_revision_fkey1; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.evidence
    ADD CONSTRAINT evidence_cluster_revision_fkey1 FOREIGN KEY (cluster, revision) REFERENCES public.revisions(cluster, revision);


--
-- Name: reports reports_sweep_id_trial_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.reports
    ADD CONSTRAINT reports_sweep_id_trial_fkey FOREIGN KEY (sweep_id, trial) REFERENCES public.trials(sweep_id, number);


--
-- Name: revisions revisions_cluster_fkey1; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_cluster_fkey1 FOREIGN KEY (cluster) REFERENCES public.clusters(name);


--
-- Name: samples samples_sweep_id_trial_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_sweep_id_trial_fkey FOREIGN KEY (sweep_id, trial) REFERENCES public.trials(sweep_id, number);


--
-- Name: trials trials_sweep_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.trials
    ADD CONSTRAINT trials_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES public.sweeps(id);


--
-- PostgreSQL database dump complete
--

