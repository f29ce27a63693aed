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
    node bigint NOT NULL
);


--
-- Name: clusters; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.clusters (
    name text NOT NULL,
    current_revision bigint NOT NULL,
    latest_revision bigint NOT NULL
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
-- Name: pins; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.pins (
    cluster text NOT NULL,
    job text NOT NULL,
    revision bigint NOT NULL,
    traits text NOT NULL,
    expires_at bigint NOT NULL
);


--
-- Name: recordings; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.recordings (
    id text NOT NULL,
    series text NOT NULL,
    sweep_id text NOT NULL,
    wrong_on text NOT NULL,
    recording text NOT NULL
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
    created_at bigint NOT NULL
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
    updated_at bigint NOT NULL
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
-- Data for Name: _sqlx_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public._sqlx_migrations (version, description, installed_on, success, checksum, execution_time) FROM stdin;
1	initial	2026-12-26 09:56:37.864387+00	t	\\x2be880e195902295064329fd13a87fec52efcaf58f9d0e0a76d89dd3e4b1cec8627fa95e263a3dce8fdd67ad2146c5c3	63865349
\.


--
-- Data for Name: agents; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.agents (sweep_id, attempt, node) FROM stdin;
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	1	0
01a2b1c7-ee18-7318-8f09-af223bcb81c0	1	0
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	1	0
\.


--
-- Data for Name: clusters; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.clusters (name, current_revision, latest_revision) FROM stdin;
local	4	4
\.


--
-- Data for Name: evidence; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.evidence (cluster, revision, precedence, sweep_id) FROM stdin;
local	1	0	01a2b1c7-e7ab-75c7-ad63-8a201e893a39
local	2	0	01a2b1c7-ee18-7318-8f09-af223bcb81c0
local	2	1	01a2b1c7-e7ab-75c7-ad63-8a201e893a39
local	3	0	01a2b1c7-f9b0-72f8-b3a1-d2584626d472
local	3	1	01a2b1c7-ee18-7318-8f09-af223bcb81c0
local	3	2	01a2b1c7-e7ab-75c7-ad63-8a201e893a39
local	4	0	01a2b1c8-0793-7188-884c-b1a80c3b8294
local	4	1	01a2b1c7-ee18-7318-8f09-af223bcb81c0
local	4	2	01a2b1c7-e7ab-75c7-ad63-8a201e893a39
\.


--
-- Data for Name: imported_rules; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.imported_rules (sweep_id, rules) FROM stdin;
01a2b1c8-0793-7188-884c-b1a80c3b8294	[{"collective":"AllReduce","minBytes":1048576,"maxBytes":2097152,"algorithm":"Tree","protocol":null,"channels":null,"chunkBytes":null,"settings":{},"speedup":2.0,"speedupInterval":null,"unconfirmed":true}]
\.


--
-- Data for Name: pins; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.pins (cluster, job, revision, traits, expires_at) FROM stdin;
local	pinned	1	{"version":null,"gpu":null,"shape":null}	4951882606
\.


--
-- Data for Name: recordings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.recordings (id, series, sweep_id, wrong_on, recording) FROM stdin;
7fb6995a9bf251c1d4e31fb721ad057c5e7ca61d28e73586b8dc0fe7cdf71dd9	a0a037acc6b4ce666c956be616aa8bf27459fee83e44435c71721943de3b4a87	01a2b1c8-0793-7188-884c-b1a80c3b8294		{"run":"4151ac65b6e7d4fe79d7ee9f6c674e0d298ca6eb8f0be571454d5a8e35495cca","testbed":{"hosts":["birch"],"fingerprint":{"gpu":"Made-up GPU","ncclVersion":"2.29.2","source":"nccl-tests"},"nodes":1,"ranks":8,"datatype":"F32"},"collective":"AllReduce","forced":{"variables":{},"algorithm":null,"protocol":null,"channels":null,"pinsChannels":false,"enablesLl128":false},"fault":null,"times":[{"bytes":1048576,"timeUs":100.0,"isChecked":true,"observed":null},{"bytes":2097152,"timeUs":200.0,"isChecked":true,"observed":null}]}
7d6b409f100036ed5bcf3f97ba80ec35335a827aa668f034a363618945091cc2	a0a037acc6b4ce666c956be616aa8bf27459fee83e44435c71721943de3b4a87	01a2b1c8-0793-7188-884c-b1a80c3b8294		{"run":"93bb5e8836ab8d08ca19abd77836dbb23584b338ec5a83c9de98c13ef7cf3d2e","testbed":{"hosts":["birch"],"fingerprint":{"gpu":"Made-up GPU","ncclVersion":"2.29.2","source":"nccl-tests"},"nodes":1,"ranks":8,"datatype":"F32"},"collective":"AllReduce","forced":{"variables":{"NCCL_ALGO":"Tree"},"algorithm":"Tree","protocol":null,"channels":null,"pinsChannels":false,"enablesLl128":false},"fault":null,"times":[{"bytes":1048576,"timeUs":50.0,"isChecked":true,"observed":null},{"bytes":2097152,"timeUs":100.0,"isChecked":true,"observed":null}]}
\.


--
-- Data for Name: reports; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.reports (sweep_id, trial, attempt, node, elapsed_seconds, outcome, findings) FROM stdin;
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	0	1	0	0.166467824	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[6.97375,6.404583333333334,6.800999999999999,6.423749999999999,6.4822500000000005]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[60.065068601583114,32.55718469656992,17.72148548812665,61.365556728232185,39.0483746701847]}}	\N
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	1	1	0	0.232330951	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[11.844023696682465,11.704857819905213,78.42010426540284,76.66535071090047,31.167189573459716]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[30.104976501305483,27.764590078328983,6.626939947780679,38.448812010443866,7.9363080939947785]}}	\N
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	2	1	0	0.167456125	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":true}},"samplesUs":[12.282763546798028,109.91747783251232,12.44635960591133,111.04477339901477,10.829310344827586]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[54.77319631901841,4.810030674846626,87.45418404907976,6.444647239263803,56.3184263803681]}}	\N
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	3	1	0	0.232184705	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":false}},"samplesUs":[40.360997252747254,84.57155769230769,62.95618406593407,51.76392032967033,103.95570604395604]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[6.969691256830601,30.08046174863388,45.08172950819672,7.1659672131147545,6.9603879781420765]}}	\N
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	1	0	0.484576683	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":true}},"samplesUs":[194.61802985074627,163.82088059701493,12.423388059701493,151.89024626865674,128.82612686567165,13.195664179104478,113.2536343283582,11.456798507462686,11.552835820895522,12.062029850746267,12.384522388059702,12.469358208955224,13.074141791044775,13.054485074626864,43.562992537313434,12.941328358208954,102.77523134328358,75.0160447761194,12.34005223880597,73.35528358208956,11.649470149253732]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[66.53166470588235,6.407032352941177,66.1799617647059,6.990017647058824,7.087252941176471,43.29676764705882,101.52126176470588,89.65285882352941,42.37729705882353,18.985623529411765,18.871838235294117,30.64014705882353,19.298329411764705,31.14173823529412,6.953023529411764,30.79731176470588,6.970314705882354,19.056023529411764,19.070338235294116,6.990814705882353,30.34139411764706]}}	\N
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	5	1	0	0.078723483	{"result":"Stepped","observed":[{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768}],"candidateUs":[1573.558,607.687],"defaultUs":[643.63,671.732]}	\N
01a2b1c7-ee18-7318-8f09-af223bcb81c0	0	1	0	0.418720664	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[34.676314593301434,49.25517703349283,25.833514354066985,26.22265909090909,36.277687799043065]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[45.71438167938931,48.46585305343511,38.186622137404584,51.510931297709924,44.50639503816794]}}	\N
01a2b1c7-ee18-7318-8f09-af223bcb81c0	1	1	0	0.263238708	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[50.20446192893401,65.97212944162436,61.61679695431472,29.338096446700504,29.58686802030457]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[55.765872813990455,13.945813990461048,36.713195548489665,13.80616693163752,5.033616852146264]}}	\N
01a2b1c7-ee18-7318-8f09-af223bcb81c0	2	1	0	0.294595117	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":true}},"samplesUs":[72.21333134328358,107.14517313432836,72.41728955223881,59.8052776119403,107.0295671641791]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[43.323609665427504,4.935226765799257,36.888745353159855,36.16731784386617,49.849016728624534]}}	\N
01a2b1c7-ee18-7318-8f09-af223bcb81c0	3	1	0	0.29741408	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":false}},"samplesUs":[27.233145278450365,11.74562711864407,29.593472154963678,13.248777239709442,47.55328208232445]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[16.424510040160644,21.8669812583668,61.29867469879518,52.20456224899598,33.09432530120482]}}	\N
01a2b1c7-ee18-7318-8f09-af223bcb81c0	4	1	0	0.242100998	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[10.304449152542373,9.98464406779661,188.1718220338983,162.11166101694914,9.773737288135592]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[39.69355726495726,40.87275213675214,41.65761709401709,34.7958905982906,41.74802564102564]}}	\N
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	1	0	1.166094342	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[129.515,86.92438408304498,10.308671280276817,81.09651903114187,80.0163598615917,62.39903114186851,121.27401730103806,66.12514532871973,80.1301660899654,9.356660899653978,240.08702768166089,153.37895155709342,110.36853979238755,110.63055709342561,144.68646020761247,82.89525605536332,110.43756747404844,77.79896885813149,54.7494152249135,126.48275778546713,96.52996539792387]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[53.017256235827666,7.000356009070295,44.44307709750567,34.58144671201814,62.03981405895692,7.565553287981859,61.981630385487534,7.067734693877552,53.331646258503405,52.942904761904764,44.6052925170068,7.759922902494331,7.633181405895692,53.678675736961445,53.88996371882086,53.754823129251704,44.21218820861678,129.65395238095238,53.69077777777778,53.32043083900227,52.27378684807257]}}	\N
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	0	1	0	0.333391007	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[16.30290798376184,31.436736129905277,28.816411366711776,49.410485791610284,26.981468200270637]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[28.945733502538072,20.34532233502538,21.70651649746193,58.32834898477157,20.626821065989848]}}	\N
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	1	1	0	0.369764128	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[42.1497673378076,82.30803803131991,62.33126845637584,58.14323042505593,120.23512751677852]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[20.49854256670902,30.444006353240155,27.913662007623888,38.45797331639136,32.599510800508256]}}	\N
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	1	0	0.968173836	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[108.57485159817352,27.291707762557078,82.38122146118721,46.398461187214615,46.18931278538813,36.357748858447486,27.3332100456621,18.246269406392695,28.394310502283105,9.24804794520548,17.466109589041096,14.927664383561645,18.949831050228312,30.030109589041096,38.11882420091324,23.470205479452055,28.450835616438358,55.31489497716895,57.34175570776255,59.91495662100456,114.55658675799087]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[25.780554987212277,30.718883631713556,30.692258312020464,20.360588235294117,33.59826982097187,19.816873401534526,15.202225063938618,15.263710997442455,9.128659846547315,15.138395140664962,10.491653452685423,6.890448849104859,7.991350383631714,20.432575447570333,16.461405370843988,43.27133631713555,53.20737851662404,51.36953324808184,46.260861892583115,63.83159590792839,45.54907033248082]}}	\N
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	2	1	0	0.278777189	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":true}},"samplesUs":[91.41614671814672,13.316976833976835,45.672710424710424,99.5262471042471,59.5709806949807]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[52.36058317757009,27.804500934579437,59.529317757009345,36.8596785046729,74.37438878504673]}}	\N
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	3	1	0	0.315956661	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":false}},"samplesUs":[44.13132175502742,77.32284460694697,43.80174223034735,36.56213893967094,60.684049360146254]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[25.90311086474501,51.7390288248337,51.83034811529934,7.031822616407982,52.1680266075388]}}	\N
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	1	0	0.736019483	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[11.695838709677421,12.620612903225807,11.72266129032258,11.960741935483872,11.961725806451613,12.97791935483871,12.310629032258065,338.9832580645161,13.851629032258066,14.00816129032258,12.718661290322581,12.756145161290322,12.73674193548387,275.08711290322583,11.94733870967742,11.786129032258065,11.732016129032258,8.773903225806452,8.526274193548387,9.276596774193548,8.356016129032257]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[38.71522759856631,64.62593548387096,43.09572580645161,36.04306989247312,43.07477956989247,74.36056989247311,43.395295698924734,36.08621505376344,58.06354480286738,39.742514336917566,43.204919354838715,55.809663082437275,36.17629569892473,43.58121684587814,57.90908422939068,36.22847132616488,48.31660035842294,40.81431003584229,41.857139784946234,40.97241397849462,33.50810215053764]}}	\N
\.


--
-- Data for Name: revisions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.revisions (cluster, revision, parent, sweep_id, profiles, origins, awaits_approval, created_at) FROM stdin;
local	1	0	01a2b1c7-e7ab-75c7-ad63-8a201e893a39	[{"formatVersion":1,"cluster":"local","revision":1,"digest":"sha256:59bb709fc4d3c5effaeb39cb4eff25ef808554f45d518fc926299d395f778ac8","backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX-512","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{"net":{"parallelism":"Data","datatype":"F32","bytes":null,"gatherBytes":null,"rules":[],"speedup":null,"speedupInterval":null}},"rules":[]}]	[{"shape":{"backend":"Cpu","nodes":1,"ranks":2},"fingerprint":"ee62dc0e139cd210","collective":"AllReduce","sweep":"01a2b1c7-e7ab-75c7-ad63-8a201e893a39","revision":1,"measuredAt":1798278999,"gain":{"sizes":1,"mean":1.0,"best":1.0}}]	0	1798278999
local	2	1	01a2b1c7-ee18-7318-8f09-af223bcb81c0	[{"formatVersion":1,"cluster":"local","revision":2,"digest":"sha256:59bb709fc4d3c5effaeb39cb4eff25ef808554f45d518fc926299d395f778ac8","backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX-512","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{"net":{"parallelism":"Data","datatype":"F32","bytes":null,"gatherBytes":null,"rules":[],"speedup":null,"speedupInterval":null}},"rules":[]}]	[{"shape":{"backend":"Cpu","nodes":1,"ranks":2},"fingerprint":"ee62dc0e139cd210","collective":"AllReduce","sweep":"01a2b1c7-ee18-7318-8f09-af223bcb81c0","revision":2,"measuredAt":1798279002,"gain":{"sizes":1,"mean":1.0,"best":1.0}}]	0	1798279002
local	3	2	01a2b1c7-f9b0-72f8-b3a1-d2584626d472	[{"formatVersion":1,"cluster":"local","revision":3,"digest":"sha256:59bb709fc4d3c5effaeb39cb4eff25ef808554f45d518fc926299d395f778ac8","backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX-512","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{"net":{"parallelism":"Data","datatype":"F32","bytes":null,"gatherBytes":null,"rules":[],"speedup":null,"speedupInterval":null}},"rules":[]}]	[{"shape":{"backend":"Cpu","nodes":1,"ranks":2},"fingerprint":"ee62dc0e139cd210","collective":"AllReduce","sweep":"01a2b1c7-f9b0-72f8-b3a1-d2584626d472","revision":3,"measuredAt":1798279005,"gain":{"sizes":1,"mean":1.0,"best":1.0}}]	1	1798279005
local	4	2	01a2b1c8-0793-7188-884c-b1a80c3b8294	[{"formatVersion":1,"cluster":"local","revision":4,"digest":"sha256:59bb709fc4d3c5effaeb39cb4eff25ef808554f45d518fc926299d395f778ac8","backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX-512","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{"net":{"parallelism":"Data","datatype":"F32","bytes":null,"gatherBytes":null,"rules":[],"speedup":null,"speedupInterval":null}},"rules":[]},{"formatVersion":1,"cluster":"local","revision":4,"digest":"sha256:c2db637d4d4cb653fe32daeef9d1b73814d8c16556e94ad3b621531cd0622e72","backend":"Nccl","nodes":1,"ranks":8,"fingerprint":{"gpu":"Made-up GPU","ncclVersion":"2.29.2","source":"nccl-tests"},"env":{},"order":null,"buckets":{},"rules":[{"collective":"AllReduce","minBytes":1048576,"maxBytes":2097152,"algorithm":"Tree","protocol":null,"channels":null,"chunkBytes":null,"settings":{},"speedup":2.0,"speedupInterval":null,"unconfirmed":true}]}]	[{"shape":{"backend":"Cpu","nodes":1,"ranks":2},"fingerprint":"ee62dc0e139cd210","collective":"AllReduce","sweep":"01a2b1c7-ee18-7318-8f09-af223bcb81c0","revision":2,"measuredAt":1798279002,"gain":{"sizes":1,"mean":1.0,"best":1.0}},{"shape":{"backend":"Nccl","nodes":1,"ranks":8},"fingerprint":"42867cda67bb88aa","collective":"AllReduce","sweep":"01a2b1c8-0793-7188-884c-b1a80c3b8294","revision":4,"measuredAt":1798279006,"gain":{"sizes":2,"mean":2.0,"best":2.0}}]	0	1798279006
\.


--
-- Data for Name: samples; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.samples (sweep_id, trial, repeat, candidate_us, default_us) FROM stdin;
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	0	0	6.97375	60.065068601583114
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	0	1	6.404583333333334	32.55718469656992
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	0	2	6.800999999999999	17.72148548812665
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	0	3	6.423749999999999	61.365556728232185
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	0	4	6.4822500000000005	39.0483746701847
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	1	0	11.844023696682465	30.104976501305483
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	1	1	11.704857819905213	27.764590078328983
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	1	2	78.42010426540284	6.626939947780679
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	1	3	76.66535071090047	38.448812010443866
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	1	4	31.167189573459716	7.9363080939947785
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	2	0	12.282763546798028	54.77319631901841
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	2	1	109.91747783251232	4.810030674846626
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	2	2	12.44635960591133	87.45418404907976
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	2	3	111.04477339901477	6.444647239263803
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	2	4	10.829310344827586	56.3184263803681
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	3	0	40.360997252747254	6.969691256830601
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	3	1	84.57155769230769	30.08046174863388
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	3	2	62.95618406593407	45.08172950819672
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	3	3	51.76392032967033	7.1659672131147545
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	3	4	103.95570604395604	6.9603879781420765
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	0	194.61802985074627	66.53166470588235
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	1	163.82088059701493	6.407032352941177
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	2	12.423388059701493	66.1799617647059
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	3	151.89024626865674	6.990017647058824
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	4	128.82612686567165	7.087252941176471
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	5	13.195664179104478	43.29676764705882
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	6	113.2536343283582	101.52126176470588
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	7	11.456798507462686	89.65285882352941
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	8	11.552835820895522	42.37729705882353
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	9	12.062029850746267	18.985623529411765
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	10	12.384522388059702	18.871838235294117
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	11	12.469358208955224	30.64014705882353
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	12	13.074141791044775	19.298329411764705
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	13	13.054485074626864	31.14173823529412
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	14	43.562992537313434	6.953023529411764
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	15	12.941328358208954	30.79731176470588
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	16	102.77523134328358	6.970314705882354
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	17	75.0160447761194	19.056023529411764
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	18	12.34005223880597	19.070338235294116
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	19	73.35528358208956	6.990814705882353
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	20	11.649470149253732	30.34139411764706
01a2b1c7-ee18-7318-8f09-af223bcb81c0	0	0	34.676314593301434	45.71438167938931
01a2b1c7-ee18-7318-8f09-af223bcb81c0	0	1	49.25517703349283	48.46585305343511
01a2b1c7-ee18-7318-8f09-af223bcb81c0	0	2	25.833514354066985	38.186622137404584
01a2b1c7-ee18-7318-8f09-af223bcb81c0	0	3	26.22265909090909	51.510931297709924
01a2b1c7-ee18-7318-8f09-af223bcb81c0	0	4	36.277687799043065	44.50639503816794
01a2b1c7-ee18-7318-8f09-af223bcb81c0	1	0	50.20446192893401	55.765872813990455
01a2b1c7-ee18-7318-8f09-af223bcb81c0	1	1	65.97212944162436	13.945813990461048
01a2b1c7-ee18-7318-8f09-af223bcb81c0	1	2	61.61679695431472	36.713195548489665
01a2b1c7-ee18-7318-8f09-af223bcb81c0	1	3	29.338096446700504	13.80616693163752
01a2b1c7-ee18-7318-8f09-af223bcb81c0	1	4	29.58686802030457	5.033616852146264
01a2b1c7-ee18-7318-8f09-af223bcb81c0	2	0	72.21333134328358	43.323609665427504
01a2b1c7-ee18-7318-8f09-af223bcb81c0	2	1	107.14517313432836	4.935226765799257
01a2b1c7-ee18-7318-8f09-af223bcb81c0	2	2	72.41728955223881	36.888745353159855
01a2b1c7-ee18-7318-8f09-af223bcb81c0	2	3	59.8052776119403	36.16731784386617
01a2b1c7-ee18-7318-8f09-af223bcb81c0	2	4	107.0295671641791	49.849016728624534
01a2b1c7-ee18-7318-8f09-af223bcb81c0	3	0	27.233145278450365	16.424510040160644
01a2b1c7-ee18-7318-8f09-af223bcb81c0	3	1	11.74562711864407	21.8669812583668
01a2b1c7-ee18-7318-8f09-af223bcb81c0	3	2	29.593472154963678	61.29867469879518
01a2b1c7-ee18-7318-8f09-af223bcb81c0	3	3	13.248777239709442	52.20456224899598
01a2b1c7-ee18-7318-8f09-af223bcb81c0	3	4	47.55328208232445	33.09432530120482
01a2b1c7-ee18-7318-8f09-af223bcb81c0	4	0	10.304449152542373	39.69355726495726
01a2b1c7-ee18-7318-8f09-af223bcb81c0	4	1	9.98464406779661	40.87275213675214
01a2b1c7-ee18-7318-8f09-af223bcb81c0	4	2	188.1718220338983	41.65761709401709
01a2b1c7-ee18-7318-8f09-af223bcb81c0	4	3	162.11166101694914	34.7958905982906
01a2b1c7-ee18-7318-8f09-af223bcb81c0	4	4	9.773737288135592	41.74802564102564
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	0	129.515	53.017256235827666
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	1	86.92438408304498	7.000356009070295
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	2	10.308671280276817	44.44307709750567
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	3	81.09651903114187	34.58144671201814
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	4	80.0163598615917	62.03981405895692
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	5	62.39903114186851	7.565553287981859
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	6	121.27401730103806	61.981630385487534
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	7	66.12514532871973	7.067734693877552
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	8	80.1301660899654	53.331646258503405
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	9	9.356660899653978	52.942904761904764
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	10	240.08702768166089	44.6052925170068
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	11	153.37895155709342	7.759922902494331
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	12	110.36853979238755	7.633181405895692
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	13	110.63055709342561	53.678675736961445
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	14	144.68646020761247	53.88996371882086
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	15	82.89525605536332	53.754823129251704
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	16	110.43756747404844	44.21218820861678
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	17	77.79896885813149	129.65395238095238
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	18	54.7494152249135	53.69077777777778
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	19	126.48275778546713	53.32043083900227
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	20	96.52996539792387	52.27378684807257
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	0	0	16.30290798376184	28.945733502538072
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	0	1	31.436736129905277	20.34532233502538
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	0	2	28.816411366711776	21.70651649746193
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	0	3	49.410485791610284	58.32834898477157
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	0	4	26.981468200270637	20.626821065989848
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	1	0	42.1497673378076	20.49854256670902
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	1	1	82.30803803131991	30.444006353240155
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	1	2	62.33126845637584	27.913662007623888
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	1	3	58.14323042505593	38.45797331639136
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	1	4	120.23512751677852	32.599510800508256
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	2	0	91.41614671814672	52.36058317757009
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	2	1	13.316976833976835	27.804500934579437
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	2	2	45.672710424710424	59.529317757009345
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	2	3	99.5262471042471	36.8596785046729
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	2	4	59.5709806949807	74.37438878504673
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	3	0	44.13132175502742	25.90311086474501
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	3	1	77.32284460694697	51.7390288248337
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	3	2	43.80174223034735	51.83034811529934
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	3	3	36.56213893967094	7.031822616407982
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	3	4	60.684049360146254	52.1680266075388
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	0	11.695838709677421	38.71522759856631
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	1	12.620612903225807	64.62593548387096
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	2	11.72266129032258	43.09572580645161
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	3	11.960741935483872	36.04306989247312
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	4	11.961725806451613	43.07477956989247
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	5	12.97791935483871	74.36056989247311
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	6	12.310629032258065	43.395295698924734
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	7	338.9832580645161	36.08621505376344
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	8	13.851629032258066	58.06354480286738
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	9	14.00816129032258	39.742514336917566
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	10	12.718661290322581	43.204919354838715
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	11	12.756145161290322	55.809663082437275
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	12	12.73674193548387	36.17629569892473
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	13	275.08711290322583	43.58121684587814
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	14	11.94733870967742	57.90908422939068
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	15	11.786129032258065	36.22847132616488
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	16	11.732016129032258	48.31660035842294
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	17	8.773903225806452	40.81431003584229
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	18	8.526274193548387	41.857139784946234
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	19	9.276596774193548	40.97241397849462
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	20	8.356016129032257	33.50810215053764
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	0	108.57485159817352	25.780554987212277
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	1	27.291707762557078	30.718883631713556
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	2	82.38122146118721	30.692258312020464
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	3	46.398461187214615	20.360588235294117
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	4	46.18931278538813	33.59826982097187
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	5	36.357748858447486	19.816873401534526
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	6	27.3332100456621	15.202225063938618
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	7	18.246269406392695	15.263710997442455
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	8	28.394310502283105	9.128659846547315
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	9	9.24804794520548	15.138395140664962
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	10	17.466109589041096	10.491653452685423
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	11	14.927664383561645	6.890448849104859
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	12	18.949831050228312	7.991350383631714
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	13	30.030109589041096	20.432575447570333
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	14	38.11882420091324	16.461405370843988
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	15	23.470205479452055	43.27133631713555
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	16	28.450835616438358	53.20737851662404
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	17	55.31489497716895	51.36953324808184
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	18	57.34175570776255	46.260861892583115
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	19	59.91495662100456	63.83159590792839
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	20	114.55658675799087	45.54907033248082
\.


--
-- Data for Name: standings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.standings (cluster, shape, collective, sweep_id, is_imported, standing) FROM stdin;
local	backend=Cpu nodes=1 ranks=2	AllReduce	01a2b1c7-f9b0-72f8-b3a1-d2584626d472	0	{"cluster":"local","shape":{"backend":"Cpu","nodes":1,"ranks":2},"collective":"AllReduce","sweep":"01a2b1c7-f9b0-72f8-b3a1-d2584626d472","rungs":[{"size":65536,"measured":65536,"defaultUs":36.54407491541889,"tunedUs":36.54407491541889,"speedup":1.0,"change":1.0722633183321226}],"rejected":0,"trend":{"compared":1,"slower":0,"faster":0}}
local	backend=Nccl nodes=1 ranks=8	AllReduce	01a2b1c8-0793-7188-884c-b1a80c3b8294	1	{"cluster":"local","shape":{"backend":"Nccl","nodes":1,"ranks":8},"collective":"AllReduce","sweep":"01a2b1c8-0793-7188-884c-b1a80c3b8294","rungs":[{"size":1048576,"measured":1048576,"defaultUs":100.0,"tunedUs":50.0,"speedup":2.0,"change":null},{"size":4194304,"measured":2097152,"defaultUs":200.0,"tunedUs":100.0,"speedup":2.0,"change":null}],"rejected":0,"trend":null}
\.


--
-- Data for Name: sweeps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sweeps (id, name, cluster, spec, phase, message, attempt, fingerprint, network, findings, stage, trials, spent_seconds, revision, results, workloads, rejected, comparison, is_expired, created_at, updated_at) FROM stdin;
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	\N	local	{"cluster":"local","backend":"Cpu","nodes":1,"ranksPerNode":2,"collectives":["AllReduce"],"sizes":{"min":65536,"max":65536,"factor":4},"budgetSeconds":3,"datatype":null,"transport":"Auto","groups":null,"workloads":[{"name":"net","parallelism":"Data","framework":null,"datatype":null,"preset":null,"batch":null,"gigaflops":null,"threads":null,"tensors":[{"bytes":32768,"forwardMicros":0,"backwardMicros":200},{"bytes":32768,"forwardMicros":0,"backwardMicros":0}]}],"search":{"algorithms":["Ring","Tree"],"protocols":null,"channels":[1],"chunkSizes":[65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":false,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX-512","processor":"AMD EPYC","transport":"Shm"}	\N	\N	{"purpose":"ScreenStep","progress":1.0}	6	1.361739771	1	[{"nodes":1,"ranks":2,"collective":"AllReduce","bytes":65536,"verdict":"Default","default":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"defaultUs":30.08046174863388,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null}]	[{"name":"net","parallelism":"Data","framework":"Ddp","nodes":1,"ranks":2,"verdict":"Default","default":[{"collective":"AllReduce","bucketBytes":26214400,"candidate":null}],"defaultUs":657.681,"computeUs":200.0,"winner":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"points":[{"flows":[{"collective":"AllReduce","bucketBytes":262144,"candidate":null}],"stepUs":1090.6225,"rangeUs":[607.687,1573.558],"speedup":0.7572099416831186,"samples":2}],"failures":[]}]	[]	null	0	1798278997	1798278999
01a2b1c7-ee18-7318-8f09-af223bcb81c0	\N	local	{"cluster":"local","backend":"Cpu","nodes":1,"ranksPerNode":2,"collectives":["AllReduce"],"sizes":{"min":65536,"max":65536,"factor":4},"budgetSeconds":3,"datatype":null,"transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":["Ring","Tree"],"protocols":null,"channels":[1],"chunkSizes":[65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":false,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX-512","processor":"AMD EPYC","transport":"Shm"}	\N	\N	{"purpose":"Confirm","progress":1.0}	6	2.682163909	2	[{"nodes":1,"ranks":2,"collective":"AllReduce","bytes":65536,"verdict":"Default","default":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"defaultUs":43.76789893702214,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null}]	[]	[]	{"before":"01a2b1c7-e7ab-75c7-ad63-8a201e893a39","after":"01a2b1c7-ee18-7318-8f09-af223bcb81c0","differences":[],"sizes":[{"ranks":2,"collective":"AllReduce","bytes":65536,"before":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"beforeUs":27.764590078328986,"after":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"afterUs":38.82968639398817,"noise":5.63227606757081,"change":"Same"}],"unmatched":0,"regressions":0}	0	1798278999	1798279002
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	\N	local	{"cluster":"local","backend":"Cpu","nodes":1,"ranksPerNode":2,"collectives":["AllReduce"],"sizes":{"min":65536,"max":65536,"factor":4},"budgetSeconds":3,"datatype":null,"transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":["Ring","Tree"],"protocols":null,"channels":[1],"chunkSizes":[65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":true,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX-512","processor":"AMD EPYC","transport":"Shm"}	\N	\N	{"purpose":"Confirm","progress":1.0}	6	3.002082304	3	[{"nodes":1,"ranks":2,"collective":"AllReduce","bytes":65536,"verdict":"Default","default":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"defaultUs":36.54407491541889,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null}]	[]	[]	{"before":"01a2b1c7-ee18-7318-8f09-af223bcb81c0","after":"01a2b1c7-f9b0-72f8-b3a1-d2584626d472","differences":[],"sizes":[{"ranks":2,"collective":"AllReduce","bytes":65536,"before":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"beforeUs":38.82968639398817,"after":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"afterUs":36.21282732527559,"noise":2.7060709525003253,"change":"Same"}],"unmatched":0,"regressions":0}	0	1798279002	1798279005
01a2b1c8-0793-7188-884c-b1a80c3b8294	runs	local	{"cluster":"local","backend":"Nccl","nodes":1,"ranksPerNode":8,"collectives":["AllReduce"],"sizes":{"min":1048576,"max":2097152,"factor":4},"budgetSeconds":60,"datatype":"F32","transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":null,"protocols":null,"channels":null,"chunkSizes":null,"bucketSizes":null,"env":null},"maxNoisePercent":65,"requireApproval":false,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"gpu":"Made-up GPU","ncclVersion":"2.29.2","source":"nccl-tests"}	\N	\N	\N	4	0	4	[{"nodes":1,"ranks":8,"collective":"AllReduce","bytes":1048576,"verdict":"Unconfirmed","default":null,"defaultUs":100.0,"winner":{"algorithm":"Tree","protocol":null,"channels":null,"chunkBytes":null},"tuned":null,"tunedUs":50.0,"speedup":2.0,"speedupInterval":null,"overallSpeedup":null},{"nodes":1,"ranks":8,"collective":"AllReduce","bytes":2097152,"verdict":"Unconfirmed","default":null,"defaultUs":200.0,"winner":{"algorithm":"Tree","protocol":null,"channels":null,"chunkBytes":null},"tuned":null,"tunedUs":100.0,"speedup":2.0,"speedupInterval":null,"overallSpeedup":null}]	[]	[]	\N	0	1798279006	1798279006
waiting	\N	local	{"cluster":"local","backend":"Cpu","nodes":1,"ranksPerNode":2,"collectives":["AllReduce"],"sizes":{"min":65536,"max":65536,"factor":4},"budgetSeconds":3,"datatype":null,"transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":["Ring","Tree"],"protocols":null,"channels":[1],"chunkSizes":[65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":true,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Pending	\N	1	\N	\N	\N	\N	0	0	\N	[]	[]	[]	\N	0	1798279006	1798279006
\.


--
-- Data for Name: tallies; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tallies (cluster, name, value) FROM stdin;
local	{"Trials":"Stepped"}	1
local	{"FailedAt":{"backend":"Cpu","nodes":1,"ranks":2}}	0
local	{"RankSeconds":"Cpu"}	14.091971968
local	{"Trials":"Measured"}	17
local	{"Fetches":"Tuned"}	6
\.


--
-- Data for Name: trials; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.trials (sweep_id, number, collective, bytes, request, result, outcome) FROM stdin;
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	0	AllReduce	65536	{"number":0,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":2500}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	1	AllReduce	65536	{"number":1,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":2500}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	2	AllReduce	65536	{"number":2,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536,"settings":{"streamingSends":true}},"repeats":5,"alone":false,"sampleMicros":2500}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":true}},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	3	AllReduce	65536	{"number":3,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536,"settings":{"streamingSends":false}},"repeats":5,"alone":false,"sampleMicros":2500}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":false}},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	4	AllReduce	65536	{"number":4,"launch":1,"purpose":"Confirm","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536,"settings":{"streamingSends":true}},"repeats":21,"alone":false,"sampleMicros":2500}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":true}},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-e7ab-75c7-ad63-8a201e893a39	5	AllReduce	65536	{"number":5,"launch":2,"purpose":"ScreenStep","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":null,"profiles":[{"formatVersion":1,"cluster":null,"revision":null,"digest":null,"backend":"Cpu","nodes":1,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX-512","processor":"AMD EPYC","transport":"Shm"},"env":{},"order":null,"buckets":{},"rules":[]}],"repeats":2,"alone":false,"sampleMicros":0,"step":{"workload":"net","flows":[{"collective":"AllReduce","bucketBytes":262144,"candidate":null}]}}	Stepped	{"result":"Stepped","observed":[{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768}],"candidateUs":[1573.558,607.687],"defaultUs":[643.63,671.732]}
01a2b1c7-ee18-7318-8f09-af223bcb81c0	0	AllReduce	65536	{"number":0,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-ee18-7318-8f09-af223bcb81c0	1	AllReduce	65536	{"number":1,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-ee18-7318-8f09-af223bcb81c0	2	AllReduce	65536	{"number":2,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536,"settings":{"streamingSends":true}},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":true}},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-ee18-7318-8f09-af223bcb81c0	3	AllReduce	65536	{"number":3,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536,"settings":{"streamingSends":false}},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":false}},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-ee18-7318-8f09-af223bcb81c0	4	AllReduce	65536	{"number":4,"launch":0,"purpose":"Refine","round":1,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-ee18-7318-8f09-af223bcb81c0	5	AllReduce	65536	{"number":5,"launch":1,"purpose":"Confirm","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":21,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	0	AllReduce	65536	{"number":0,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	1	AllReduce	65536	{"number":1,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	2	AllReduce	65536	{"number":2,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536,"settings":{"streamingSends":true}},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":true}},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	3	AllReduce	65536	{"number":3,"launch":0,"purpose":"Screen","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536,"settings":{"streamingSends":false}},"repeats":5,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768,"settings":{"streamingSends":false}},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	4	AllReduce	65536	{"number":4,"launch":1,"purpose":"Confirm","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":21,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
01a2b1c7-f9b0-72f8-b3a1-d2584626d472	5	AllReduce	65536	{"number":5,"launch":2,"purpose":"Confirm","round":0,"group":{"nodes":1,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":21,"alone":false,"sampleMicros":3750}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]}}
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
-- Name: clusters clusters_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.clusters
    ADD CONSTRAINT clusters_pkey PRIMARY KEY (name);


--
-- Name: evidence evidence_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.evidence
    ADD CONSTRAINT evidence_pkey PRIMARY KEY (cluster, revision, precedence);


--
-- Name: imported_rules imported_rules_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.imported_rules
    ADD CONSTRAINT imported_rules_pkey PRIMARY KEY (sweep_id);


--
-- Name: pins pins_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.pins
    ADD CONSTRAINT pins_pkey PRIMARY KEY (cluster, job);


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
-- Name: revisions revisions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (cluster, revision);


--
-- Name: samples samples_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY (sweep_id, trial, repeat);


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
-- Name: evidence_by_sweep; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX evidence_by_sweep ON public.evidence USING btree (sweep_id);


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
-- Name: evidence evidence_cluster_revision_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.evidence
    ADD CONSTRAINT evidence_cluster_revision_fkey FOREIGN KEY (cluster, revision) REFERENCES public.revisions(cluster, revision);


--
-- Name: reports reports_sweep_id_trial_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.reports
    ADD CONSTRAINT reports_sweep_id_trial_fkey FOREIGN KEY (sweep_id, trial) REFERENCES public.trials(sweep_id, number);


--
-- Name: revisions revisions_cluster_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_cluster_fkey FOREIGN KEY (cluster) REFERENCES public.clusters(name);


--
-- Name: revisions revisions_sweep_id_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.revisions
    ADD CONSTRAINT revisions_sweep_id_fkey FOREIGN KEY (sweep_id) REFERENCES public.sweeps(id);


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

