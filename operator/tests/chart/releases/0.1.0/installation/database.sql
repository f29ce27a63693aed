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
1	initial	2027-01-02 12:21:48.145032+00	t	\\x2be880e195902295064329fd13a87fec52efcaf58f9d0e0a76d89dd3e4b1cec8627fa95e263a3dce8fdd67ad2146c5c3	47596965
\.


--
-- Data for Name: agents; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.agents (sweep_id, attempt, node) FROM stdin;
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	1
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	0
a8a02357-b547-47d5-8fee-99cb71d451a8	1	1
a8a02357-b547-47d5-8fee-99cb71d451a8	1	0
9911fa00-1e20-4000-a292-3aab6bffc529	1	0
9911fa00-1e20-4000-a292-3aab6bffc529	1	1
\.


--
-- Data for Name: clusters; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.clusters (name, current_revision, latest_revision) FROM stdin;
east	2	2
\.


--
-- Data for Name: evidence; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.evidence (cluster, revision, precedence, sweep_id) FROM stdin;
east	1	0	7c346d9b-9a0b-4aac-81e5-899147a2720f
east	2	0	a8a02357-b547-47d5-8fee-99cb71d451a8
east	2	1	7c346d9b-9a0b-4aac-81e5-899147a2720f
\.


--
-- Data for Name: imported_rules; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.imported_rules (sweep_id, rules) FROM stdin;
\.


--
-- Data for Name: pins; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.pins (cluster, job, revision, traits, expires_at) FROM stdin;
east	0a1b2c3d-0000-4000-8000-000000000001	1	{"version":null,"gpu":null,"shape":null}	1801315327
\.


--
-- Data for Name: recordings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.recordings (id, series, sweep_id, wrong_on, recording) FROM stdin;
\.


--
-- Data for Name: reports; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.reports (sweep_id, trial, attempt, node, elapsed_seconds, outcome, findings) FROM stdin;
7c346d9b-9a0b-4aac-81e5-899147a2720f	0	1	0	0.976921087	{"result":"Linked","matrix":{"nodes":["n3","n2"],"links":[{"from":0,"to":1,"latencyUs":17.7985,"bytesPerSecond":2385086838.391087}]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	0	1	1	0.982384566	{"result":"Linked","matrix":{"nodes":["n3","n2"],"links":[{"from":1,"to":0,"latencyUs":17.0665,"bytesPerSecond":2260363526.2294855}]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	1	0	0.134138866	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[48.12147,45.99258,46.68678,44.465810000000005,43.572340000000004]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.974353846153846,29.482538461538464,33.37543076923077,28.36690769230769,27.405358974358975]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	1	1	0.137354958	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[48.12738,45.99589,46.670649999999995,44.42914,43.57244]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[29.017148717948718,29.487471794871794,33.371574358974364,28.410164102564103,27.2684358974359]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	2	1	1	0.107718504	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[86.94284810126582,81.80712658227849,83.33011392405064,81.29516455696202,84.19224050632911]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[60.568126126126124,60.15364864864865,60.01772072072072,58.525009009009004,57.90420720720721]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	2	1	0	0.107696874	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[86.87410126582279,81.68513924050633,83.43803797468354,81.44987341772152,84.20821518987341]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[60.55115315315315,60.23524324324325,60.03270270270271,58.53610810810811,57.80085585585586]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	3	1	0	0.124329204	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[121.11319999999999,118.99441999999999,120.3674,220.2121,203.62376]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[131.63319607843135,156.49729411764707,128.4224705882353,222.73054901960785,128.89611764705882]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	3	1	1	0.1242998	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[121.4382,118.7692,120.56255999999999,220.44511999999997,203.66224]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[131.7797450980392,156.71650980392158,128.3340588235294,226.50509803921568,128.84249019607842]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	4	1	1	0.098598146	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[271.51785714285717,297.3907142857143,554.6561428571429,271.233,264.94271428571426]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[424.70814285714283,408.9535714285715,861.0437142857143,407.28614285714286,404.7992857142857]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	4	1	0	0.098614807	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[274.4577142857143,298.895,552.6638571428572,268.787,264.4602857142857]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[425.6019285714286,408.36535714285714,855.932,407.66328571428573,406.5640714285714]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	5	1	1	0.186176311	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[47.98225625,117.74411875000001,42.69064375,41.65156875,60.75703125]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[31.084266666666668,139.60681777777776,34.64111555555556,29.493146666666664,178.20811999999998]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	5	1	0	0.186762791	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[47.95501875,116.258025,42.64499375,41.6671625,61.9671125]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[31.127946666666666,138.5442,34.60415555555556,29.492035555555553,178.03080444444444]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	6	1	0	0.075646443	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[383.13944444444445,74.6697037037037,54.62507407407407,47.23937037037037,44.09974074074074]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[219.27326923076922,186.02280769230768,27.362076923076923,29.719615384615388,40.80307692307693]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	6	1	1	0.076354069	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[381.8882222222222,68.52522222222223,54.626185185185186,47.53622222222222,43.828111111111106]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[202.02746153846152,186.81465384615382,27.675769230769234,29.45296153846154,41.5695]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	7	1	0	0.088321739	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[90.25417256637168,33.46334955752212,29.744778761061944,27.510278761061947,29.072013274336282]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.445178571428574,27.008178571428573,30.711535714285713,27.628999999999998,28.002178571428573]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	7	1	1	0.088761564	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[91.01763716814159,33.44942920353982,29.712238938053098,27.401491150442478,29.39079646017699]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.396107142857144,27.013535714285716,30.72117857142857,27.919142857142855,28.31635714285714]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	8	1	1	0.103315725	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[83.40607692307692,88.48376923076923,84.96525,90.17984615384616,84.31951923076923]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[58.2533,58.8128,55.789649999999995,58.54335,57.225350000000006]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	10	1	0	0.10418668	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[77.29753164556962,82.24986075949367,81.09656962025316,79.26210126582279,78.32401265822784]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[55.832775700934576,58.27444859813084,57.644299065420554,58.959383177570096,58.34767289719626]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	12	1	1	0.099575729	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[124.04066666666667,115.42253333333333,120.47466666666666,125.54686666666666,124.937]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[128.25506382978725,127.7690425531915,313.2778723404255,367.1208085106383,145.03334042553192]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	14	1	0	0.157098494	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[455.0944285714286,695.2084285714285,457.959,1044.565857142857,1356.2269285714285]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[886.1944,891.9190666666667,435.04273333333333,414.94966666666664,899.8066]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	16	1	1	0.0817706	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[809.0362857142857,278.49242857142855,289.2168571428571,272.40385714285713,286.9097142857143]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[667.6908333333333,441.4413333333334,416.05716666666666,405.38866666666667,462.7965]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	18	1	0	0.160329195	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[190.5689603960396,55.72214851485148,54.34024752475247,55.3360792079208,56.49715841584158]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[135.68538942307694,35.59918269230769,150.94184615384614,57.86941826923077,31.48314423076923]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	19	1	1	0.174115035	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[790.3075,786.28875,779.71775,780.633125,1441.519125]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[133.05700000000002,133.26845652173913,132.8343913043478,128.98152173913041,262.90404347826086]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	21	1	1	0.20028184	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[893.4417142857143,3963.7052857142858,831.3137142857142,882.4438571428572,787.6732857142857]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[136.69575555555556,404.5036666666667,130.0956,142.47726666666665,136.13404444444444]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	22	1	0	0.224044605	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[11322.85,3477.654,12288.236,3409.831,14724.937]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[428.09871428571427,423.118,429.9522142857143,460.55178571428576,544.0119285714286]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	24	1	1	0.151122615	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[2250.2854285714284,2994.4069999999997,2537.6588571428574,806.6661428571427,823.0724285714285]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[135.05083333333332,133.42258333333334,138.27666666666667,139.34952083333334,136.44385416666668]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	26	1	0	0.112912277	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[426.9730714285714,425.99557142857145,423.4886428571429,437.71392857142854,521.2355714285715]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[450.80226666666664,416.1252666666667,422.37226666666663,428.1444666666667,449.4310666666667]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	28	1	1	0.11904379	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[35.97405714285714,40.091728571428575,38.372457142857144,44.11794761904762,33.062309523809525]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[36.53208196721312,37.70499453551913,35.44868306010929,114.89579781420765,32.60142622950819]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	30	1	1	0.191738826	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[126.39110000000001,580.9066,585.0244,533.4808,542.4235]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[482.7267708333333,384.1451875,415.38712499999997,394.3987916666667,387.42945833333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	33	1	0	0.142699143	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[387.75406666666663,43.9952,44.8788,43.45753333333334,43.82286666666666]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[160.2189,53.95153333333334,31.1902,44.6474,28.350833333333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	34	1	0	0.159355418	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[2662.144,2959.5265,2796.4705,2808.949,3763.8205]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[411.4825333333334,422.7322666666667,408.1970666666667,507.4312,411.4678666666667]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	8	1	0	0.103258309	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[83.347125,88.39167307692308,84.87970192307692,90.10913461538462,84.15853846153846]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[58.19969999999999,59.2602,55.708000000000006,58.7467,57.149699999999996]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	9	1	0	0.102287868	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[56.14064485981309,57.1347476635514,60.59057009345794,56.71133644859813,57.26358878504673]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[57.18148623853211,55.945678899082566,76.78301834862386,58.28759633027523,57.102798165137614]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	10	1	1	0.10481088	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[77.27203797468354,82.350417721519,81.07841772151899,79.24448101265823,78.36573417721519]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[56.2216261682243,58.24927102803738,57.88353271028037,58.88391588785046,58.33335514018692]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	11	1	0	0.082452178	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[504.60423076923075,152.9993076923077,155.877,165.24923076923076,149.60446153846152]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[164.53570588235294,127.65064705882354,123.76388235294117,139.37905882352942,123.98082352941177]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	12	1	0	0.098234265	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[123.38613333333333,115.44586666666667,119.89826666666666,126.22213333333335,124.8168]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[128.09327659574467,127.7745744680851,318.6925106382979,368.47759574468085,145.32495744680853]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	14	1	1	0.156629104	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[455.322,692.715142857143,458.84285714285716,1061.0332142857144,1372.7515]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[923.2472,940.2865333333334,434.22253333333333,414.3138666666666,963.9375333333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	17	1	1	0.190926272	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[3045.663,8670.705,3249.7465,3269.989,4104.329]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[416.7103333333333,966.7368,413.7708666666667,418.8537333333333,532.9544]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	18	1	1	0.160741878	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[192.89411881188119,55.81281188118812,54.42446534653465,55.268326732673266,56.53019801980198]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[136.71159615384616,35.60005288461538,151.9968076923077,58.61673076923077,31.49070673076923]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	23	1	0	0.154570633	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[86.38850769230768,88.66415384615385,86.96544615384616,85.18147692307693,85.66269230769231]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[63.3763431372549,64.31349019607843,61.914382352941175,62.8001568627451,65.13964705882353]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	25	1	0	0.168237681	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[213.93596153846153,222.99023076923078,220.5756923076923,256.9728076923077,214.1945]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[65.0752718446602,68.459,62.150077669902906,62.61085436893204,69.96969902912622]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	27	1	1	0.241944735	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[111.81401470588236,100.25423529411763,109.37370588235295,90.59907352941177,89.35925]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[116.21897872340426,259.505829787234,258.15906382978727,229.06107446808514,75.90962765957447]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	28	1	0	0.119347539	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[36.01279523809524,40.12650952380952,38.37841904761905,44.16003333333333,33.42899523809524]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[36.54007103825136,37.711885245901634,35.405868852459015,114.84362841530054,32.63406010928962]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	29	1	1	0.217389864	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[1151.1836666666666,813.4509166666667,1068.1161666666667,1047.1225833333333,1022.1106666666666]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[485.20820000000003,1028.7278000000001,599.8972,1285.4371999999998,958.3296]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	32	1	1	0.10373425	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[825.377,797.613625,732.42275,739.500875,739.572375]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[124.37492,125.07242000000001,126.40892,121.92694,122.28298000000001]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	34	1	1	0.159127842	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[2659.599,2958.4895,2796.531,2807.306,3762.1825]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[410.0058,421.1861333333334,406.7289333333334,505.97846666666663,411.27413333333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	9	1	1	0.101415691	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[56.04803738317757,57.980906542056076,60.59854205607476,56.695140186915886,57.25394392523364]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[57.16346788990826,55.93493577981652,76.78486238532109,58.24237614678899,57.082119266055045]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	11	1	1	0.082641724	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[497.7598461538461,152.3473076923077,155.20184615384616,164.56407692307693,148.71738461538462]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[155.253,125.1924705882353,123.61717647058825,139.57123529411763,123.80694117647057]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	13	1	1	0.127644965	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[128.45116666666667,125.03954166666666,126.32510416666666,178.90852083333334,391.91266666666667]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[128.74640425531916,128.2179574468085,128.60421276595744,141.61651063829785,345.9314680851064]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	15	1	1	0.112944969	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[432.4078,432.7364666666666,424.59046666666666,437.70439999999996,436.2176]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[443.34164285714286,425.8725,426.7397857142857,423.6862142857143,841.5665]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	16	1	0	0.082565351	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[818.6614285714286,292.012,292.712,273.0865714285714,284.7641428571429]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[707.9096666666666,446.23216666666667,416.85366666666664,408.4361666666667,489.4431666666667]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	17	1	0	0.191182882	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[3039.1555,8762.1365,3247.6375,3263.8625,4111.898]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[417.9807333333334,923.8616666666666,414.5336,419.85093333333333,534.3944666666667]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	20	1	1	0.098029289	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[234.53593333333336,216.81473333333332,219.96293333333332,223.69763333333333,227.26433333333335]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[62.7593786407767,61.64777669902912,62.44315533980583,66.12715533980582,63.42382524271845]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	21	1	0	0.199493402	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[893.8811428571428,3964.664285714286,831.099,882.5384285714287,787.7777142857143]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[136.86117777777778,411.35031111111107,130.28348888888888,142.15911111111112,135.8652888888889]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	23	1	1	0.154111361	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[86.54295384615385,88.58233846153846,86.82533846153846,85.15543076923078,85.51226153846153]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[63.27183333333333,64.2967843137255,61.891098039215684,62.77383333333333,65.11714705882352]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	25	1	1	0.1691279	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[213.8658076923077,222.90580769230772,220.494,256.8518076923077,214.61684615384613]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[65.09716504854369,68.36707766990291,62.050669902912624,62.70801941747573,69.90190291262135]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	26	1	1	0.11233241	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[426.8507142857143,423.26535714285717,425.6019285714286,438.6743571428571,521.9011428571429]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[450.5765333333333,418.0856,422.9106,426.3931333333333,447.1608]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	27	1	0	0.242229729	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[110.63017647058824,100.17541176470588,109.21692647058823,90.56576470588234,89.51954411764706]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[113.64946808510638,256.3825319148936,255.79526595744682,227.3330425531915,76.29418085106383]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	30	1	0	0.189892171	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[133.65370000000001,591.717,586.7587000000001,537.6055,537.346]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[476.31475,386.6075,425.404875,404.8026875,395.23889583333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	31	1	0	0.179806412	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[410.96164285714286,392.7760714285714,399.9953571428572,81.02914285714284,78.1495]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[202.81343333333334,222.9796,210.39066666666668,93.8978,35.24143333333333]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	36	1	0	0.101898767	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[170.58628571428574,179.39854285714284,187.46994285714285,174.75094285714286,183.7254857142857]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[60.82472321428571,62.298473214285714,57.97599107142857,56.989758928571426,58.90264285714285]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	13	1	0	0.129592016	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[128.6621875,125.08797916666667,126.35077083333334,172.81166666666664,381.7047708333334]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[129.01412765957446,128.061085106383,128.4219574468085,139.08131914893616,341.3550212765957]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	15	1	0	0.111768311	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[435.23513333333335,434.4282,426.04653333333334,432.1306,439.7803333333333]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[435.8604285714286,430.35085714285714,428.62042857142853,424.67657142857144,800.5087857142856]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	19	1	0	0.174038443	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[789.705,785.723875,777.981875,780.912375,1439.282375]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[133.008,133.20858695652174,132.9528695652174,128.7824347826087,262.83086956521737]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	20	1	0	0.098513458	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[234.8064666666667,216.83806666666666,219.69376666666668,223.6569,227.12773333333334]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[62.77338834951456,61.720543689320394,62.54081553398058,66.16363106796116,63.475864077669904]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	22	1	1	0.223747909	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[11425.107,3477.624,12283.2415,3414.0895,14818.803]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[428.1295,426.2102142857143,431.5724285714286,459.41107142857146,549.0900714285715]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	24	1	0	0.151097337	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[2249.717285714286,2954.2588571428573,2573.6305714285713,808.8199999999999,820.8082857142857]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[134.26958333333332,133.48247916666665,138.07379166666666,139.09133333333332,136.67806249999998]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	29	1	0	0.218569385	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[1177.9972500000001,814.9178333333333,1088.6496666666667,1066.17,1061.96125]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[451.495,1030.3288,600.5444,1284.4834,1176.8196]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	31	1	1	0.180451331	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[419.50764285714286,397.2802142857143,403.64285714285717,81.73835714285714,78.918]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[205.45306666666664,222.99296666666666,209.4462,99.75913333333332,35.277833333333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	32	1	0	0.104100607	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[829.7365,797.215375,732.164625,739.14025,739.28925]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[125.09266,125.28002000000001,126.49647999999999,122.00146000000001,122.12147999999999]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	33	1	1	0.142344498	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[386.5698,43.70726666666667,44.864866666666664,43.486266666666666,43.84153333333334]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[167.85086666666666,59.2949,30.47716666666667,45.303999999999995,28.355533333333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	35	1	1	0.188993947	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[46.529709677419355,43.86777419354839,271.72666129032257,47.96166935483871,44.77115322580645]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.666017167381973,28.786918454935623,37.426429184549356,28.9847982832618,27.143751072961372]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	37	1	1	0.191551405	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[49.3260780141844,49.41980141843972,57.197361702127665,49.17252482269504,47.444531914893616]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.972563636363635,29.51354090909091,38.55040454545455,32.84738636363637,28.020518181818183]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	38	1	1	0.123568838	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[3331.289,3251.5445,2920.408,2986.3065,2919.717]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[427.4792,414.78340000000003,403.1262,448.31493333333333,403.5296666666666]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	42	1	0	0.091319924	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[257.55395833333336,254.22733333333335,269.2167083333333,277.57025,264.94570833333336]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[416.45764285714284,407.79421428571425,424.10335714285713,411.6787142857143,402.31971428571427]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	45	1	1	0.179343123	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[266.9025,254.2055,253.79195454545453,264.6765,272.7311818181818]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[414.6832,406.3249333333333,427.1539333333333,404.0052,417.21933333333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	35	1	0	0.189131294	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[46.534387096774196,43.79198387096774,273.3929274193548,48.023548387096774,44.767854838709674]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.680635193133046,28.802270386266095,38.214,28.948553648068668,27.125733905579402]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	39	1	1	0.184524582	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[49.079904,52.693008,50.840088,48.437343999999996,49.206784]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[33.31385897435897,36.62896581196581,27.59552564102564,27.588115384615385,28.330581196581196]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	41	1	0	0.186070452	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[49.78879365079365,51.428539682539686,54.0649126984127,57.157134920634924,50.04403174603174]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[34.07138222222222,31.284195555555556,33.53379555555556,28.685591111111112,27.070204444444446]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	43	1	1	0.180866641	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[261.989375,254.42016666666666,267.5310416666667,252.4009583333333,275.341125]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[406.27346666666665,410.63893333333334,410.1273333333333,400.01366666666667,405.1018666666667]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	44	1	1	0.092016601	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.915068669527898,27.783403433476398,27.835995708154506,28.72387982832618,27.148437768240345]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[26.885411255411253,28.23608658008658,27.82865367965368,26.990935064935066,27.325891774891776]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	45	1	0	0.179187301	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[266.81418181818185,254.09436363636362,253.60022727272727,263.9355454545455,268.7017727272727]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[415.69846666666666,406.05100000000004,427.546,402.3554666666667,416.39913333333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	46	1	1	0.089700857	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[41.34553146853147,39.11876223776224,39.68402097902098,38.94781818181818,39.28144755244755]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.508902953586496,28.40213924050633,27.772814345991563,30.766489451476794,28.482839662447258]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	48	1	1	0.065535626	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[426.321625,304.252625,252.034,40.6819375,38.3813125]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[186.60204000000002,188.38099999999997,27.45308,32.18956,32.885279999999995]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	49	1	0	0.183183397	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[261.5986666666667,260.416875,273.8575,254.59550000000002,260.4327083333333]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[413.83633333333336,411.05106666666666,408.0527333333333,411.737,423.5819333333333]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	52	1	1	0.119091508	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[2797.8085,2782.775,2878.64,2759.1855,2877.8385]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[402.5892,400.8593333333334,404.85213333333337,413.84166666666664,413.2572]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	54	1	0	0.094684284	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.780817391304346,27.067034782608694,28.704017391304347,27.920373913043477,27.895982608695654]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.721473684210526,26.7742149122807,28.486377192982456,35.21715789473684,28.20242105263158]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	55	1	1	0.175820936	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[255.95095833333335,273.62579166666666,260.97204166666666,270.63558333333333,259.2855416666667]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[412.8732,521.9070666666667,411.8546,398.96173333333337,411.2714666666667]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	58	1	1	0.045441672	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[256.81536,27.253919999999997,26.57388,26.94132,26.81348]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[136.66559999999998,27.58336,29.50256,27.58736,26.236439999999998]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	59	1	0	0.173656165	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[273.70508333333333,261.0359583333333,260.68525,262.6765,278.7554166666667]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[417.46973333333335,478.90566666666666,396.3541333333333,417.88986666666665,410.00713333333334]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	61	1	0	0.16664895	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[277.2697083333333,258.77375,258.43766666666664,264.10833333333335,293.715125]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[412.71686666666665,413.9558666666666,408.0294,407.8063333333333,407.6914]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	36	1	1	0.102577871	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[170.3672857142857,179.43774285714287,187.26757142857142,174.56202857142858,183.86117142857142]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[60.753875,62.29104464285714,57.96721428571429,57.03825,58.946910714285714]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	38	1	0	0.122415604	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[3326.7555,3251.4295,2920.6235,2989.823,2923.484]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[427.57873333333333,415.0252,404.61566666666664,447.2382666666666,403.0707333333333]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	40	1	0	0.095295301	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[270.4995,281.7038333333333,322.31462500000004,259.63620833333334,261.0617916666667]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[409.55542857142854,420.9767857142857,428.3563571428571,408.3652857142857,412.57892857142855]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	42	1	1	0.091354207	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[257.730125,254.73829166666667,268.82345833333335,277.1836666666667,265.25804166666666]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[416.8497857142857,406.48535714285714,422.72007142857143,417.252,402.2188571428572]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	43	1	0	0.180888892	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[262.32875,254.54999999999998,266.4422916666667,251.91212499999997,275.844125]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[404.8,411.14459999999997,411.3102,398.39933333333335,406.91659999999996]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	50	1	1	0.091208985	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.312675324675325,27.643199134199133,27.13957142857143,27.515164502164502,28.14834199134199]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.454690677966102,27.723444915254237,28.0325,27.40543220338983,27.32952966101695]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	52	1	0	0.119771785	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[2796.8565,2781.2225,2876.7615,2764.3605,2875.6245]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[412.2914,401.9126,406.6274,404.67240000000004,413.9979333333333]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	53	1	1	0.143012943	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[837.093,432.3008571428572,275.149,264.084,253.82471428571426]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[671.7701666666667,422.35066666666665,399.324,417.04733333333337,402.2661666666667]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	56	1	0	0.114404676	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.935447826086957,27.861830434782608,26.678217391304347,34.217756521739126,32.21682608695652]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[126.77194713656388,29.900537444933917,26.6591718061674,29.500713656387667,29.105524229074888]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	57	1	1	0.17873864	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[266.99875000000003,255.47799999999998,274.23566666666665,264.87100000000004,256.42895833333336]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[395.84035714285716,419.7137142857143,397.77542857142856,401.9984285714286,394.729]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	60	1	0	0.089868221	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.027833333333334,27.962196581196583,27.782542735042735,29.978632478632477,29.85030769230769]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.906269565217393,26.965978260869566,28.77754782608696,31.152347826086956,28.321734782608694]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	61	1	1	0.166407917	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[276.77,258.9657916666667,258.18012500000003,263.859125,292.49075]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[411.7684,412.0055333333333,407.3147333333333,407.2165333333333,406.9647333333333]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	62	1	0	0.1807391	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[264.4832083333333,278.03575,261.8808333333333,253.47925,258.1575833333333]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[413.7294,405.3523333333333,411.54740000000004,411.42240000000004,418.29200000000003]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	64	1	1	0.058847319	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[29.304238095238098,29.919675324675325,28.21583116883117,27.650177489177487,28.417376623376622]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	66	1	0	0.055646875	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[30.735429951690822,29.352937198067632,28.823729468599034,28.42302415458937,28.774169082125603]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	37	1	0	0.192477532	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[49.31619858156028,49.3591914893617,57.18414893617022,49.22304255319148,47.5222695035461]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.973609090909093,29.512313636363636,38.45814090909091,32.86073636363636,27.99825]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	39	1	0	0.184679231	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[49.08664,52.764584,50.831752,48.40776,49.196048000000005]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[33.34738461538461,36.6054188034188,27.60841452991453,27.583192307692308,28.32818376068376]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	40	1	1	0.094755699	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[270.548375,281.104375,322.8305833333333,259.52933333333334,260.60720833333335]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[411.7337857142857,421.06621428571424,427.8547142857143,406.59485714285717,410.91942857142857]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	41	1	1	0.185898018	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[49.70896031746032,51.43489682539682,54.04081746031746,57.24921428571428,49.95600793650794]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[34.073208888888885,31.486484444444443,33.55320888888889,28.653128888888887,27.10556]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	44	1	0	0.091955826	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.003991416309013,27.98275107296137,27.804171673819745,28.721519313304718,27.146158798283263]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[26.883896103896106,28.227969696969698,27.79126406926407,27.022203463203464,27.328753246753248]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	46	1	0	0.089301919	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[41.30923776223776,39.12822377622378,39.63371328671329,38.89442657342658,39.25279020979021]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.52323206751055,28.401333333333334,27.810227848101267,30.785556962025314,28.451599156118146]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	47	1	1	0.174991319	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[266.24813043478264,259.53160869565215,333.90508695652176,272.6009130434783,268.659652173913]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[402.3922,401.58593333333334,415.6176,409.96973333333335,481.745]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	49	1	1	0.182524791	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[261.473,260.2381666666667,274.20937499999997,255.09391666666667,259.9042083333333]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[412.94193333333334,408.6719333333333,407.3134,411.03506666666664,423.02286666666663]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	50	1	0	0.090320378	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.313324675324672,27.642242424242426,27.135277056277054,27.527393939393942,28.16820779220779]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.436436440677966,27.726927966101695,27.999809322033897,27.433919491525423,27.331313559322034]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	51	1	1	0.197876659	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[118.2082909090909,124.39152727272726,115.49629090909092,119.44132727272728,115.90103636363636]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[127.99915384615385,126.13082692307692,125.43067307692309,149.165,121.99673076923077]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	56	1	1	0.114646941	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.934226086956524,27.89362608695652,26.66114347826087,34.26035217391304,32.23089565217391]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[125.92291189427313,29.922515418502204,26.656127753303963,29.5185859030837,29.069555066079293]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	58	1	0	0.045769957	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[238.26336,27.24068,26.546599999999998,26.90408,26.843960000000003]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[130.22747999999999,27.56488,29.19796,27.78132,26.074119999999997]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	63	1	0	0.144759598	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[57.920870370370366,57.194324074074075,55.517944444444446,64.4746574074074,55.6365925925926]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	66	1	1	0.054733632	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[30.768004830917874,29.352014492753625,28.824845410628022,28.424961352657004,28.78999516908213]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	67	1	1	0.155652963	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[263.5958181818182,265.2097727272727,264.4191818181818,384.71713636363637,411.73509090909096]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	47	1	0	0.175339202	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[266.00939130434784,258.96013043478257,333.7390869565217,272.8875652173913,268.10378260869567]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[402.30933333333337,402.97860000000003,415.2256,402.4596,484.80073333333337]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	48	1	0	0.065402646	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[418.20075,300.873125,240.421625,40.4164375,38.5504375]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[200.59588,200.868,27.46792,32.184,32.872080000000004]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	51	1	0	0.197709606	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[118.24198181818183,124.4121090909091,115.50358181818181,118.37021818181819,115.9167090909091]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[127.86542307692308,126.35780769230769,126.18092307692308,149.1995,122.48628846153846]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	53	1	0	0.143014825	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[850.1175714285715,431.78285714285715,273.4442857142857,262.34785714285715,253.24514285714284]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[694.2105,436.9111666666667,403.92766666666665,418.9975,405.0165]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	54	1	1	0.094570531	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.767400000000002,27.100882608695652,28.676921739130435,27.9180652173913,27.872678260869566]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.704600877192984,26.758701754385967,28.49938157894737,35.22040789473684,28.20260087719298]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	55	1	0	0.175493772	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[255.804,273.91629166666667,260.55375,268.970375,258.8272083333333]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[413.55573333333336,522.2429333333333,411.7350666666667,398.3405333333333,413.23319999999995]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	57	1	0	0.179204542	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[266.73245833333334,255.96183333333332,274.31916666666666,265.0187916666667,255.94095833333333]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[397.1722142857143,421.4297857142857,400.02750000000003,395.0575,397.74757142857146]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	59	1	1	0.174647984	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[273.174125,260.6189166666667,260.5395833333333,262.90524999999997,278.021125]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[412.622,478.94173333333333,403.5797333333333,412.7956666666667,407.37146666666666]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	60	1	1	0.089678284	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.951876068376066,27.962367521367522,27.78138888888889,29.98042735042735,29.816444444444443]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.923173913043478,26.967108695652175,28.865365217391304,31.109665217391303,28.355582608695652]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	62	1	1	0.180587708	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[264.96829166666663,278.02275000000003,262.04283333333336,253.60237500000002,258.28325]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[413.3714,399.7384666666667,410.1707333333333,406.7289333333334,417.572]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	63	1	1	0.144111363	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[57.93970370370371,57.11037037037037,55.46209259259259,64.60507407407407,55.6320462962963]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	64	1	0	0.05805928	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.97595670995671,29.917246753246754,28.246190476190474,27.63574025974026,28.435636363636362]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	65	1	1	0.129121123	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[59.38470754716982,59.44225471698113,56.25779245283019,55.72396226415094,56.98472641509434]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	68	1	1	0.068234709	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.879021551724136,29.79084051724138,29.23121120689655,29.33287068965517,27.027077586206897]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	70	1	0	0.061572351	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.06610043668122,28.397724890829693,33.79903493449782,31.161034934497817,27.58130131004367]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	73	1	1	0.153166018	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[275.276375,269.32983333333334,256.65729166666665,276.02612500000004,307.1975]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	65	1	0	0.128473809	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[59.29187735849057,59.379216981132075,56.16261320754717,55.756292452830195,56.970452830188684]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	67	1	0	0.157422784	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[263.19004545454544,265.00254545454544,264.1855454545455,385.3615,412.2934090909091]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	69	1	0	0.14411049	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[260.65270833333335,267.2079166666667,267.1527916666667,253.96595833333333,254.80925]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	70	1	1	0.061271266	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.035034934497816,28.398816593886462,33.80927074235808,31.129925764192137,27.5467423580786]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	71	1	1	0.141681825	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[256.89404347826087,252.2658260869565,291.1417826086957,256.4497391304348,256.71460869565215]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	72	1	1	0.054512998	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.704458515283843,27.513489082969432,29.101930131004366,28.676152838427946,31.039799126637554]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	73	1	0	0.152345488	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[276.19641666666666,265.5339583333333,256.49825,276.47320833333333,306.73495833333334]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	85	1	1	0.174457588	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.25505357142857,36.273892857142854,33.454629464285716,29.18975892857143,28.633263392857142]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.76346759259259,27.748578703703703,31.47724074074074,28.090800925925926,28.780564814814813]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	86	1	1	0.211703407	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.813536170212764,28.045714893617024,28.446425531914894,29.49724680851064,28.438327659574465]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[30.278669950738916,28.55193596059113,60.133492610837436,141.96304926108374,29.012847290640394]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	87	1	0	0.19093688	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.490705627705626,29.55379220779221,27.359025974025975,29.725891774891775,29.384818181818183]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[32.611,27.939528384279477,28.486275109170304,26.86838864628821,31.774624454148473]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	89	1	1	0.207675029	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[29.858693779904304,81.85306698564594,33.2691052631579,27.337933014354064,28.664105263157893]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.424056521739132,27.736552173913044,28.423621739130436,29.261804347826086,27.29838260869565]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	91	1	1	0.122288816	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[194.4952142857143,27.20817857142857,27.31732142857143,26.817464285714287,26.638571428571428]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[173.53771875,28.39984375,26.8171875,27.30496875,26.2160625]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	92	1	0	0.193314251	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.136590308370046,28.486740088105726,27.848409691629957,28.174568281938328,26.890704845814977]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.165065502183406,28.9799519650655,29.261091703056767,27.606812227074236,28.13198689956332]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	93	1	1	0.189442537	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.83087614678899,32.455100917431196,28.65411467889908,28.629990825688072,28.48931651376147]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[26.711141078838175,34.37435684647303,28.90368049792531,28.890253112033196,37.19113692946058]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	1	0	0.237057568	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[1513.23375,272.9045,264.29575,276.25575,1392.56975,271.8525,818.881,1355.623,267.8375,259.632,566.8635,267.74975,613.27275,757.68375,1316.5145,998.34275,262.94325,680.35875,252.29075,267.955,268.6265]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[2041.82,803.0565,2109.6025,404.9045,395.417,394.8105,434.53,420.414,397.24,418.0595,397.2105,414.788,416.201,406.3275,395.021,399.4345,1064.1165,396.038,398.6225,2435.8945,407.9055]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	0	1	0	0.865040494	{"result":"Linked","matrix":{"nodes":["n2","n1"],"links":[{"from":0,"to":1,"latencyUs":30.442,"bytesPerSecond":1436512479.9535582}]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	68	1	0	0.066460681	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.876387931034483,29.77486206896552,29.22667672413793,29.36232327586207,27.06097844827586]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	69	1	1	0.144374767	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[260.49033333333335,267.05975,267.037625,254.41475,254.297875]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	71	1	0	0.141610743	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[256.29904347826084,252.0454347826087,291.4510434782609,255.32982608695653,256.8077826086956]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	74	1	0	0.056058988	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.892670995670997,27.471922077922077,29.37700865800866,27.1368354978355,28.387229437229436]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	75	1	0	0.144988167	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[252.74847826086958,265.2758695652174,257.3971739130435,268.21008695652176,268.14213043478264]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	77	1	1	0.131865502	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[170.65335294117648,177.95088235294116,176.81429411764705,177.32732352941176,196.46591176470588]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	78	1	0	0.07008518	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[263.06628,823.38016,262.57612,267.31784,261.24368]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	80	1	1	0.085553797	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.817761904761905,28.314809523809522,27.891846560846563,27.197264550264553,27.119021164021163]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.45145493562232,29.59642060085837,28.02449785407725,27.774587982832617,27.682484978540774]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	81	1	0	0.198428625	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.40888,28.422159999999998,28.92007111111111,27.266035555555558,28.756475555555557]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.072487179487183,27.829128205128203,37.71562393162393,26.932230769230767,27.73210683760684]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	83	1	1	0.184966702	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[32.512298642533935,26.74061085972851,27.321932126696833,28.613493212669685,27.57253393665158]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[31.09527074235808,27.280475982532753,31.97631441048035,27.628724890829695,28.332842794759824]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	84	1	1	0.051844363	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[57.19491089108911,57.317623762376236,55.222396039603964,55.770168316831686,55.94186138613861]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	87	1	1	0.189548416	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.473225108225108,29.559389610389612,27.358766233766232,29.728796536796537,29.355541125541126]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[32.62858951965065,27.918048034934497,28.488860262008732,26.876707423580786,31.77322707423581]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	88	1	0	0.183844537	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.615350427350428,28.375495726495725,29.776324786324786,28.416256410256413,27.987803418803416]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.482778301886793,27.509009433962262,28.641367924528303,27.928617924528304,28.589716981132078]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	90	1	1	0.184576189	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[26.933519823788544,27.580810572687223,27.03728193832599,29.774837004405285,31.93413215859031]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.974306976744185,27.361232558139534,27.996795348837207,27.065511627906975,30.24501395348837]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	91	1	0	0.121609252	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[195.3281785714286,27.463285714285714,27.31264285714286,26.805642857142857,26.62710714285714]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[178.450375,28.36946875,26.80309375,27.2893125,26.2166875]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	93	1	0	0.189329966	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.829128440366972,32.44526605504587,28.611701834862384,28.62861467889908,28.44937614678899]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[26.724904564315352,34.36828630705394,28.933195020746886,28.8908755186722,37.22314522821577]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	72	1	0	0.055106062	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.736087336244545,27.512484716157207,29.064912663755457,28.729917030567684,31.04089082969432]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	74	1	1	0.055945988	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.924329004329007,27.471922077922077,29.342311688311685,27.166281385281387,28.401549783549783]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	76	1	0	0.061555319	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[56.52098198198198,60.33814414414414,58.72159459459459,57.22708108108108,56.474225225225226]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	77	1	0	0.131910986	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[170.3165294117647,177.85717647058823,177.0830588235294,177.4245882352941,193.9234705882353]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	79	1	1	0.133046407	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[256.2945,257.541875,258.59049999999996,254.16595833333335,260.63095833333335]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	81	1	1	0.198350116	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.409551111111114,28.64257333333333,28.845266666666667,27.301568888888887,28.753804444444444]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.08632051282051,27.824542735042737,37.707188034188036,26.900760683760684,27.84119658119658]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	82	1	1	0.054775951	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[293.78728571428576,260.6060476190476,303.64861904761904,269.68780952380956,286.13009523809524]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	83	1	0	0.184755776	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[32.5101221719457,26.740158371040724,27.35710859728507,28.53887330316742,27.53541176470588]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[31.1365327510917,27.222724890829692,31.97824017467249,27.669240174672492,28.327157205240173]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	84	1	0	0.051765083	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[57.39480198019802,57.3979702970297,55.11478217821782,55.75111881188119,55.927485148514855]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	85	1	0	0.173958221	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.22088392857143,36.27344642857143,33.454544642857144,29.22634375,28.579102678571427]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.798444444444446,27.712171296296294,31.43887962962963,28.092282407407406,28.74350462962963]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	89	1	0	0.207430932	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[29.867172248803826,81.88978468899522,33.2587033492823,27.334674641148325,28.64300956937799]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.42518695652174,27.711634782608698,28.42889565217391,29.26258695652174,27.295595652173912]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	90	1	0	0.18520595	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[26.931885462555066,27.5804140969163,27.03520704845815,29.76751101321586,31.964541850220265]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.952451162790698,27.392916279069766,27.961427906976745,27.107218604651163,30.242730232558138]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	92	1	1	0.19336701	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.144224669603524,28.489607929515415,27.81645374449339,28.16274008810573,26.906775330396474]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.167558951965066,28.987305676855893,29.261572052401746,27.588039301310044,28.10009170305677]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	1	1	0.35262218	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[56.10997368421053,59.62815789473684,73.45410526315789,162.62478947368422,57.410868421052626,106.88944736842105,103.9942894736842,109.77223684210527,169.72523684210526,137.84989473684212,162.01444736842106,224.46081578947368,224.56360526315788,227.02823684210526,229.6065,55.60665789473684,55.09597368421053,55.32086842105264,56.63623684210527,210.93702631578947,55.82392105263158]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[88.5480888888889,146.87753333333333,195.48157777777777,71.76973333333333,206.27404444444446,56.7166,107.29057777777778,209.36406666666667,157.97902222222223,83.80231111111111,413.9028666666667,426.04786666666666,229.2714222222222,237.72015555555555,225.26146666666665,103.03193333333333,223.66066666666666,170.52233333333334,145.6374,55.252311111111105,56.105244444444445]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	1	1	1	0.370852187	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[3107.41,2596.0117999999998,2084.6115,2587.3255,2466.5449]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2080.610181818182,2067.4017272727274,1921.07,1531.3643636363638,2009.361090909091]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	75	1	1	0.145573225	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[252.43047826086956,265.0031739130435,257.8907391304348,268.30591304347826,268.2444782608695]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	76	1	1	0.060765588	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[56.51087387387388,60.43796396396396,58.64226126126126,57.2185045045045,56.461594594594594]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	78	1	1	0.070456757	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[262.65067999999997,822.51012,262.45995999999997,267.20284,261.73220000000003]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	79	1	0	0.133320831	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[256.46025000000003,257.81945833333333,258.137125,254.78,260.77833333333336]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	80	1	0	0.085055943	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[28.80079894179894,28.315232804232803,28.010164021164023,27.196941798941797,27.118756613756613]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.449390557939914,29.642557939914166,27.97217167381974,27.774892703862662,27.68317596566524]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	82	1	0	0.05542516	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[294.39561904761905,261.12219047619044,303.76604761904764,269.2292857142857,284.2327142857143]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	86	1	0	0.210976953	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.84435744680851,28.082421276595742,28.412829787234045,29.528540425531915,28.404093617021278]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[30.24150738916256,28.549019704433498,61.13256157635468,143.23844827586205,28.973660098522167]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	88	1	1	0.183961577	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.648230769230768,28.38196153846154,29.780991452991454,28.417239316239318,27.95320512820513]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[27.500783018867924,27.487316037735848,28.678372641509434,27.895349056603774,28.590801886792452]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	94	1	0	0.571044929	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[202.63535021097047,202.66282278481012,81.9898776371308,99.75822784810127,204.90864556962026]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[199.43839737991266,202.94729257641922,221.38073799126636,145.28765065502185,199.3977554585153]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	1	0	0.520830766	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[951.9799999999999,2850.0434285714286,2819.881142857143,849.4748571428571,814.893,396.46214285714285,808.0071428571429,969.0578571428571,1127.1171428571429,810.509,775.5334285714287,802.5998571428571,801.9012857142858,1196.473,870.3512857142857,810.2828571428571,804.4404285714285,828.2794285714286,796.59,837.9275714285715,793.1735714285714]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[864.8564,2096.4786,954.4943999999999,946.4554,797.3055999999999,423.60659999999996,1113.2422000000001,532.2866,941.4799999999999,812.4680000000001,979.8961999999999,954.6468000000001,781.3698,995.1025999999999,921.8111999999999,1129.022,946.9444,804.4689999999999,945.5536,953.2861999999999,664.731]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	1	0	0.465942011	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[498.1713846153846,710.6507692307691,2156.8906923076925,513.4184615384615,516.6253076923077,512.8065384615385,529.7884615384615,511.56653846153847,528.3688461538461,221.756,111.81738461538461,114.5263076923077,352.2592307692308,1433.321,1837.3326923076925,923.3382307692308,535.8829230769231,528.3372307692308,528.9414615384615,533.1624615384616,539.7009230769231]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[369.8390588235294,368.8860588235294,830.9741176470588,528.042294117647,376.5434117647059,359.1649411764706,367.3862352941176,356.27364705882354,148.98182352941174,634.3670588235294,532.1764705882352,190.83741176470588,322.51023529411765,963.8444705882353,1039.2565294117649,1024.7499411764707,396.12247058823533,363.74470588235295,367.751,379.01099999999997,375.4896470588235]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	1	1	0.237253955	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[2436.651,270.61525,261.468,276.932,1399.20975,274.44725,827.55475,1358.68875,272.113,259.49175,567.918,271.374,565.16,758.876,1313.89225,995.763,262.114,681.68125,253.26275,268.128,265.969]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[1245.191,1699.2675,427.582,444.599,400.797,400.7065,420.579,422.202,401.7635,411.6425,1013.957,412.664,605.942,407.284,399.77,402.1395,1477.672,399.5545,401.4735,2424.433,414.2375]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	1	1	0	0.367094078	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[3055.7932,2603.5027999999998,2085.8797999999997,2581.3723,2515.2452000000003]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2121.873,2072.342909090909,1917.4313636363636,1499.9773636363636,1967.7020000000002]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	94	1	1	0.568286967	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[200.60588607594937,202.32569620253165,81.2410506329114,101.56943037974685,205.81003797468355]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[198.18303056768556,203.2967248908297,222.46718340611355,146.0098733624454,197.7047554585153]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	1	1	0.522657904	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[957.6951428571429,2712.504,2408.571,845.7879999999999,828.8847142857143,1028.7154285714284,813.7551428571429,1023.7504285714285,1122.3452857142859,815.9234285714285,843.4035714285714,798.5378571428572,796.2995714285714,1161.219857142857,809.6474285714286,806.4714285714286,806.6975714285715,772.1685714285715,789.033,835.4887142857143,1041.2445714285716]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[1002.9976,1752.6496,1024.1972,900.325,907.348,693.2805999999999,392.2758,550.1020000000001,1103.9188,964.7897999999999,814.8686,806.5229999999999,911.1532,1505.3278,848.1992,1311.5924,795.0514000000001,950.0862,801.0305999999999,805.4348,651.0612]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	1	1	0.466193785	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[497.9448461538462,705.3308461538461,2190.082923076923,515.6203076923077,484.48115384615386,512.828923076923,531.0692307692308,520.4108461538461,525.9457692307692,221.21346153846156,112.16353846153847,113.76807692307692,352.122,1397.0460769230767,1841.8858461538462,848.248076923077,541.7076923076922,525.8486923076923,530.3533076923077,529.2196153846154,542.338923076923]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[374.4972352941177,382.2211176470588,912.614294117647,604.5828823529412,350.46570588235295,365.14317647058823,360.4184117647059,363.81247058823527,149.6931176470588,633.5697058823529,532.6650588235294,190.0995294117647,382.214,1053.5769411764707,996.8204705882354,1106.8674705882352,388.83647058823533,368.5578823529412,361.5664705882353,352.77347058823534,349.00464705882354]}}	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	1	0	0.351762457	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[56.13926315789473,59.543789473684214,73.71457894736842,162.6173947368421,57.153,106.77607894736842,104.28431578947368,109.79386842105264,163.47613157894736,137.5854736842105,161.99965789473686,225.46794736842102,223.33499999999998,226.46113157894735,230.84644736842108,55.48910526315789,55.080157894736836,55.524157894736845,56.407394736842114,210.79805263157894,55.81100000000001]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[91.1558888888889,146.7893777777778,195.54637777777776,71.53728888888888,206.24797777777778,56.90451111111111,107.05971111111111,209.57111111111112,158.00193333333334,79.54297777777778,403.92502222222225,417.66993333333335,221.0110222222222,238.47313333333332,233.7976888888889,106.79633333333334,223.56826666666666,170.49091111111113,145.61137777777776,55.21646666666667,55.85142222222222]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	0	1	1	0.885557061	{"result":"Linked","matrix":{"nodes":["n2","n1"],"links":[{"from":1,"to":0,"latencyUs":173.205,"bytesPerSecond":2170391873.7807307}]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	2	1	0	0.188106902	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[3581.6085,3463.7275,3357.0925,2879.6465,3502.5855]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1960.132,1986.882,2029.28675,1859.7685,2169.07125]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	4	1	0	0.202379236	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[4575.012,4769.988,4453.77,3811.465,4276.3565]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2586.412,2249.259,2462.1235,1915.248,2177.299]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	5	1	0	0.35230781	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[1703.8142,2982.6639999999998,2787.7344000000003,2820.5179,2483.5568]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1456.8679,2625.2196,2239.7925,2287.8406999999997,2205.8629]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	6	1	1	0.222354416	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[3432.2483333333334,2276.8443333333335,4467.680666666666,3841.583,4466.114666666666]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2066.1678,1899.6274,2501.5766,2035.0716,1999.9838]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	7	1	0	0.292353725	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[2026.4115,3079.567,3655.6225,2911.226,3797.208]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2525.050272727273,2281.6291818181817,2536.856090909091,2706.0944545454545,2260.1742727272726]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	8	1	1	0.254767618	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[2076.8239000000003,2371.692,2054.0451000000003,1441.0002,2039.1933000000001]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2030.1444,2033.4346,1863.9504000000002,1820.5892,2088.634]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	9	1	0	0.91639556	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[77638.498,61362.558,89669.337,45109.86,32996.937]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2230.4476363636363,2363.693090909091,2772.421545454545,2835.414272727273,1545.0045454545455]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	11	1	1	0.893166334	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[21036.251,67686.33,68157.995,28510.411,25358.269]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1559.9098181818183,1954.6502727272725,2969.4257272727273,2088.587,1468.2688181818182]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	2	1	1	0.18690061	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[3524.3315,3421.2325,3449.997,2832.1825,3466.087]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1969.80025,1967.7815,1992.90825,1892.9335,2268.766]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	5	1	1	0.351642742	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[1702.0578,3034.1016,2798.9033,2820.4957999999997,2475.144]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1458.7764,2736.2899,2519.4632,2197.2006,2171.2068]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	7	1	1	0.293713425	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[1965.983,3429.0225,3054.946,3686.0995,3336.734]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2497.817363636364,2347.599272727273,2436.771090909091,2714.4974545454547,2279.514272727273]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	12	1	0	0.88221903	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[40132.051,19579.388,169195.978,21507.205,23757.346]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1104.637,883.858,2109.342,2030.1835,1574.754]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	14	1	0	0.527622827	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[24496.051,22320.089,25155.167,21040.519,21746.724]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1540.01,1995.384222222222,2022.3180000000002,1707.6222222222223,1886.4865555555557]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	15	1	0	1.056914523	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[28703.675,96177.406,28890.354,43548.681,24931.418]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1623.6939999999997,2563.5725454545454,2908.209,3050.631636363636,1478.4852727272728]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	16	1	0	0.738134387	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[127813.71,25115.173,25726.72,19346.251,25475.94]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2030.430142857143,1943.1035714285715,1477.0364285714284,1715.8801428571428,1649.7174285714286]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	0	1	1	1.210894658	{"result":"Linked","matrix":{"nodes":["n3","n2"],"links":[{"from":1,"to":0,"latencyUs":17.442999999999998,"bytesPerSecond":1254250319.0346503}]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	1	1	0	0.149908878	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[951.20175,1479.26475,910.82875,470.51275,443.03875]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[2943.742,1102.198,574.106,444.093,451.227]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	4	1	1	0.101705876	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[1638.384,2546.707,1213.016]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[400.722,411.242,399.319]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	5	1	0	0.18090364	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[7102.774,5855.063]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[3293.228,3136.644]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	3	1	0	0.197762496	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[3114.8805,2539.27825,1949.582,2347.7015,2024.04675]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2523.43625,2729.27725,2116.6555,1991.711,1707.26275]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	4	1	1	0.203179666	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[4998.4015,5291.802,4255.082,3346.4725,3872.9255]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1863.601,2218.532,2443.028,2193.3195,2664.874]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	6	1	0	0.224209766	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[3392.8979999999997,2319.6446666666666,4427.388333333333,3649.6896666666667,4261.711]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1996.8678,2025.279,2599.9412,1943.0468,2127.6192]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	8	1	0	0.252600003	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[2114.9754000000003,2312.538,2093.3499,1571.502,2037.9288000000001]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2038.498,2138.175,1859.7366000000002,1819.904,2084.294]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	10	1	0	0.826477556	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[59161.849,41317.867,24374.393,21837.665,95495.076]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2451.8158333333336,1964.2430000000002,1135.2111666666667,865.6505000000001,2103.758166666667]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	13	1	0	0.762885185	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[62271.923,29386.425,18250.616,23081.899,19572.486]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2902.78025,1882.40875,1675.473,1796.5175,1517.19375]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	16	1	1	0.73482047	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[127695.969,25110.133,25727.872,19345.009,25466.492]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2044.782857142857,2013.7532857142855,1474.4672857142857,1719.8075714285715,1646.2667142857142]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	2	1	0	0.125906403	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[314.8526,284.2672,700.8948,548.9136000000001]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[914.7931428571428,630.4597142857143,389.7597142857143,268.7255714285714]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	5	1	1	0.179574526	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[5602.329,6115.332]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[3562.352,3367.878]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	3	1	1	0.198384231	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[3123.77975,2985.37775,2582.34175,2480.83625,2029.239]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2506.67975,2879.29375,2231.471,1985.08625,1708.222]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	9	1	1	0.915130016	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[77903.536,60793.229,89030.669,44611.616,33096.354]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2327.5899090909093,2420.794727272727,2709.421545454545,2793.432818181818,1543.9043636363638]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	10	1	1	0.82623441	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[64596.154,41511.61,23763.617,21829.809,95161.57]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2348.2481666666667,2024.2254999999998,1129.1196666666667,861.9501666666666,2100.804166666667]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	11	1	0	0.892681225	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[21055.296,66724.436,68114.814,28523.106,25370.903]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1559.1848181818182,1989.3927272727271,2979.389818181818,2042.1461818181817,1465.520909090909]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	12	1	1	0.88131339	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[40236.338,19579.047,169346.952,21505.762,23758.368]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2226.216,874.6605,2082.271,2149.6875,1539.3175]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	14	1	1	0.528097858	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[24511.971,22321.201,25154.306,21042.954,21747.204]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1541.4716666666668,1995.3496666666667,1450.2148888888887,1302.1660000000002,1907.7708888888887]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	0	1	0	1.355107371	{"result":"Linked","matrix":{"nodes":["n3","n2"],"links":[{"from":0,"to":1,"latencyUs":17.899,"bytesPerSecond":1199467685.4253647}]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	2	1	1	0.127433968	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[469.2924,203.2754,548.7654,797.1494]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[809.9952857142856,474.8235714285714,324.17242857142855,235.954]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	3	1	0	0.115586865	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[381.8784,401.882,763.2938,331.7284]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[976.9266,535.198,598.4808,754.7818]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	4	1	0	0.101967747	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[862.799,1930.05,861.877]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[1167.971,1156.83,1058.977]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	13	1	1	0.762656947	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[62480.304,29401.934,18227.933,23098.89,19484.811]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[2897.668,2357.59,1681.25125,1790.734,1523.8485]}}	\N
a8a02357-b547-47d5-8fee-99cb71d451a8	15	1	1	1.057643812	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[28705.328,96430.45,28725.586,43395.544,24928.763]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[1625.1713636363636,2533.3995454545457,2879.5316363636366,3052.954272727273,1477.3713636363636]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	1	1	1	0.149524517	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[920.98775,1564.27675,807.35425,766.3725,373.55075]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[35.165,40.166,62.838,35.898,37.219]}}	\N
9911fa00-1e20-4000-a292-3aab6bffc529	3	1	1	0.114485819	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[514.8338,715.1234000000001,1086.7044,430.6638]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[1234.7964,626.2747999999999,723.3428,917.4108]}}	\N
\.


--
-- Data for Name: revisions; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.revisions (cluster, revision, parent, sweep_id, profiles, origins, awaits_approval, created_at) FROM stdin;
east	1	0	7c346d9b-9a0b-4aac-81e5-899147a2720f	[{"formatVersion":1,"cluster":"east","revision":1,"digest":"sha256:808de111407d103eeeba050bfde0a5bb248e05fac6d21777e0f667e75ff1a22f","backend":"Cpu","nodes":2,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Tcp"},"env":{},"order":null,"buckets":{},"rules":[]}]	[{"shape":{"backend":"Cpu","nodes":2,"ranks":2},"fingerprint":"b2b14128fb0f026e","collective":"AllReduce","sweep":"7c346d9b-9a0b-4aac-81e5-899147a2720f","revision":1,"measuredAt":1798892525,"gain":{"sizes":4,"mean":1.0,"best":1.0}}]	0	1798892525
east	2	1	a8a02357-b547-47d5-8fee-99cb71d451a8	[{"formatVersion":1,"cluster":"east","revision":2,"digest":"sha256:808de111407d103eeeba050bfde0a5bb248e05fac6d21777e0f667e75ff1a22f","backend":"Cpu","nodes":2,"ranks":2,"fingerprint":{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Tcp"},"env":{},"order":null,"buckets":{},"rules":[]}]	[{"shape":{"backend":"Cpu","nodes":2,"ranks":2},"fingerprint":"b2b14128fb0f026e","collective":"AllReduce","sweep":"a8a02357-b547-47d5-8fee-99cb71d451a8","revision":2,"measuredAt":1798892537,"gain":{"sizes":1,"mean":1.0,"best":1.0}}]	0	1798892537
\.


--
-- Data for Name: samples; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.samples (sweep_id, trial, repeat, candidate_us, default_us) FROM stdin;
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	0	48.12738	29.017148717948718
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	1	45.99589	29.487471794871794
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	2	46.68678	33.37543076923077
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	3	44.465810000000005	28.410164102564103
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	4	43.57244	27.405358974358975
7c346d9b-9a0b-4aac-81e5-899147a2720f	2	0	86.94284810126582	60.568126126126124
7c346d9b-9a0b-4aac-81e5-899147a2720f	2	1	81.80712658227849	60.23524324324325
7c346d9b-9a0b-4aac-81e5-899147a2720f	2	2	83.43803797468354	60.03270270270271
7c346d9b-9a0b-4aac-81e5-899147a2720f	2	3	81.44987341772152	58.53610810810811
7c346d9b-9a0b-4aac-81e5-899147a2720f	2	4	84.20821518987341	57.90420720720721
7c346d9b-9a0b-4aac-81e5-899147a2720f	3	0	121.4382	131.7797450980392
7c346d9b-9a0b-4aac-81e5-899147a2720f	3	1	118.99441999999999	156.71650980392158
7c346d9b-9a0b-4aac-81e5-899147a2720f	3	2	120.56255999999999	128.4224705882353
7c346d9b-9a0b-4aac-81e5-899147a2720f	3	3	220.44511999999997	226.50509803921568
7c346d9b-9a0b-4aac-81e5-899147a2720f	3	4	203.66224	128.89611764705882
7c346d9b-9a0b-4aac-81e5-899147a2720f	4	0	274.4577142857143	425.6019285714286
7c346d9b-9a0b-4aac-81e5-899147a2720f	4	1	298.895	408.9535714285715
7c346d9b-9a0b-4aac-81e5-899147a2720f	4	2	554.6561428571429	861.0437142857143
7c346d9b-9a0b-4aac-81e5-899147a2720f	4	3	271.233	407.66328571428573
7c346d9b-9a0b-4aac-81e5-899147a2720f	4	4	264.94271428571426	406.5640714285714
7c346d9b-9a0b-4aac-81e5-899147a2720f	5	0	47.98225625	31.127946666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	5	1	117.74411875000001	139.60681777777776
7c346d9b-9a0b-4aac-81e5-899147a2720f	5	2	42.69064375	34.64111555555556
7c346d9b-9a0b-4aac-81e5-899147a2720f	5	3	41.6671625	29.493146666666664
7c346d9b-9a0b-4aac-81e5-899147a2720f	5	4	61.9671125	178.20811999999998
7c346d9b-9a0b-4aac-81e5-899147a2720f	6	0	383.13944444444445	219.27326923076922
7c346d9b-9a0b-4aac-81e5-899147a2720f	6	1	74.6697037037037	186.81465384615382
7c346d9b-9a0b-4aac-81e5-899147a2720f	6	2	54.626185185185186	27.675769230769234
7c346d9b-9a0b-4aac-81e5-899147a2720f	6	3	47.53622222222222	29.719615384615388
7c346d9b-9a0b-4aac-81e5-899147a2720f	6	4	44.09974074074074	41.5695
7c346d9b-9a0b-4aac-81e5-899147a2720f	7	0	91.01763716814159	28.445178571428574
7c346d9b-9a0b-4aac-81e5-899147a2720f	7	1	33.46334955752212	27.013535714285716
7c346d9b-9a0b-4aac-81e5-899147a2720f	7	2	29.744778761061944	30.72117857142857
7c346d9b-9a0b-4aac-81e5-899147a2720f	7	3	27.510278761061947	27.919142857142855
7c346d9b-9a0b-4aac-81e5-899147a2720f	7	4	29.39079646017699	28.31635714285714
7c346d9b-9a0b-4aac-81e5-899147a2720f	8	0	83.40607692307692	58.2533
7c346d9b-9a0b-4aac-81e5-899147a2720f	8	1	88.48376923076923	59.2602
7c346d9b-9a0b-4aac-81e5-899147a2720f	8	2	84.96525	55.789649999999995
7c346d9b-9a0b-4aac-81e5-899147a2720f	8	3	90.17984615384616	58.7467
7c346d9b-9a0b-4aac-81e5-899147a2720f	8	4	84.31951923076923	57.225350000000006
7c346d9b-9a0b-4aac-81e5-899147a2720f	9	0	56.14064485981309	57.18148623853211
7c346d9b-9a0b-4aac-81e5-899147a2720f	9	1	57.980906542056076	55.945678899082566
7c346d9b-9a0b-4aac-81e5-899147a2720f	9	2	60.59854205607476	76.78486238532109
7c346d9b-9a0b-4aac-81e5-899147a2720f	9	3	56.71133644859813	58.28759633027523
7c346d9b-9a0b-4aac-81e5-899147a2720f	9	4	57.26358878504673	57.102798165137614
7c346d9b-9a0b-4aac-81e5-899147a2720f	10	0	77.29753164556962	56.2216261682243
7c346d9b-9a0b-4aac-81e5-899147a2720f	10	1	82.350417721519	58.27444859813084
7c346d9b-9a0b-4aac-81e5-899147a2720f	10	2	81.09656962025316	57.88353271028037
7c346d9b-9a0b-4aac-81e5-899147a2720f	10	3	79.26210126582279	58.959383177570096
7c346d9b-9a0b-4aac-81e5-899147a2720f	10	4	78.36573417721519	58.34767289719626
7c346d9b-9a0b-4aac-81e5-899147a2720f	11	0	504.60423076923075	164.53570588235294
7c346d9b-9a0b-4aac-81e5-899147a2720f	11	1	152.9993076923077	127.65064705882354
7c346d9b-9a0b-4aac-81e5-899147a2720f	11	2	155.877	123.76388235294117
7c346d9b-9a0b-4aac-81e5-899147a2720f	11	3	165.24923076923076	139.57123529411763
7c346d9b-9a0b-4aac-81e5-899147a2720f	11	4	149.60446153846152	123.98082352941177
7c346d9b-9a0b-4aac-81e5-899147a2720f	12	0	124.04066666666667	128.25506382978725
7c346d9b-9a0b-4aac-81e5-899147a2720f	12	1	115.44586666666667	127.7745744680851
7c346d9b-9a0b-4aac-81e5-899147a2720f	12	2	120.47466666666666	318.6925106382979
7c346d9b-9a0b-4aac-81e5-899147a2720f	12	3	126.22213333333335	368.47759574468085
7c346d9b-9a0b-4aac-81e5-899147a2720f	12	4	124.937	145.32495744680853
7c346d9b-9a0b-4aac-81e5-899147a2720f	13	0	128.6621875	129.01412765957446
7c346d9b-9a0b-4aac-81e5-899147a2720f	13	1	125.08797916666667	128.2179574468085
7c346d9b-9a0b-4aac-81e5-899147a2720f	13	2	126.35077083333334	128.60421276595744
7c346d9b-9a0b-4aac-81e5-899147a2720f	13	3	178.90852083333334	141.61651063829785
7c346d9b-9a0b-4aac-81e5-899147a2720f	13	4	391.91266666666667	345.9314680851064
7c346d9b-9a0b-4aac-81e5-899147a2720f	14	0	455.322	923.2472
7c346d9b-9a0b-4aac-81e5-899147a2720f	14	1	695.2084285714285	940.2865333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	14	2	458.84285714285716	435.04273333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	14	3	1061.0332142857144	414.94966666666664
7c346d9b-9a0b-4aac-81e5-899147a2720f	14	4	1372.7515	963.9375333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	15	0	435.23513333333335	443.34164285714286
7c346d9b-9a0b-4aac-81e5-899147a2720f	15	1	434.4282	430.35085714285714
7c346d9b-9a0b-4aac-81e5-899147a2720f	15	2	426.04653333333334	428.62042857142853
7c346d9b-9a0b-4aac-81e5-899147a2720f	15	3	437.70439999999996	424.67657142857144
7c346d9b-9a0b-4aac-81e5-899147a2720f	15	4	439.7803333333333	841.5665
7c346d9b-9a0b-4aac-81e5-899147a2720f	16	0	818.6614285714286	707.9096666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	16	1	292.012	446.23216666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	16	2	292.712	416.85366666666664
7c346d9b-9a0b-4aac-81e5-899147a2720f	16	3	273.0865714285714	408.4361666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	16	4	286.9097142857143	489.4431666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	17	0	3045.663	417.9807333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	17	1	8762.1365	966.7368
7c346d9b-9a0b-4aac-81e5-899147a2720f	17	2	3249.7465	414.5336
7c346d9b-9a0b-4aac-81e5-899147a2720f	17	3	3269.989	419.85093333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	17	4	4111.898	534.3944666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	27	0	111.81401470588236	116.21897872340426
7c346d9b-9a0b-4aac-81e5-899147a2720f	27	1	100.25423529411763	259.505829787234
7c346d9b-9a0b-4aac-81e5-899147a2720f	27	2	109.37370588235295	258.15906382978727
7c346d9b-9a0b-4aac-81e5-899147a2720f	27	3	90.59907352941177	229.06107446808514
7c346d9b-9a0b-4aac-81e5-899147a2720f	27	4	89.51954411764706	76.29418085106383
7c346d9b-9a0b-4aac-81e5-899147a2720f	31	0	419.50764285714286	205.45306666666664
7c346d9b-9a0b-4aac-81e5-899147a2720f	31	1	397.2802142857143	222.99296666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	31	2	403.64285714285717	210.39066666666668
7c346d9b-9a0b-4aac-81e5-899147a2720f	31	3	81.73835714285714	99.75913333333332
7c346d9b-9a0b-4aac-81e5-899147a2720f	31	4	78.918	35.277833333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	37	0	49.3260780141844	27.973609090909093
7c346d9b-9a0b-4aac-81e5-899147a2720f	37	1	49.41980141843972	29.51354090909091
7c346d9b-9a0b-4aac-81e5-899147a2720f	37	2	57.197361702127665	38.55040454545455
7c346d9b-9a0b-4aac-81e5-899147a2720f	37	3	49.22304255319148	32.86073636363636
7c346d9b-9a0b-4aac-81e5-899147a2720f	37	4	47.5222695035461	28.020518181818183
7c346d9b-9a0b-4aac-81e5-899147a2720f	44	0	28.003991416309013	26.885411255411253
7c346d9b-9a0b-4aac-81e5-899147a2720f	44	1	27.98275107296137	28.23608658008658
7c346d9b-9a0b-4aac-81e5-899147a2720f	44	2	27.835995708154506	27.82865367965368
7c346d9b-9a0b-4aac-81e5-899147a2720f	44	3	28.72387982832618	27.022203463203464
7c346d9b-9a0b-4aac-81e5-899147a2720f	44	4	27.148437768240345	27.328753246753248
7c346d9b-9a0b-4aac-81e5-899147a2720f	47	0	266.24813043478264	402.3922
7c346d9b-9a0b-4aac-81e5-899147a2720f	47	1	259.53160869565215	402.97860000000003
7c346d9b-9a0b-4aac-81e5-899147a2720f	47	2	333.90508695652176	415.6176
7c346d9b-9a0b-4aac-81e5-899147a2720f	47	3	272.8875652173913	409.96973333333335
7c346d9b-9a0b-4aac-81e5-899147a2720f	47	4	268.659652173913	484.80073333333337
7c346d9b-9a0b-4aac-81e5-899147a2720f	51	0	118.24198181818183	127.99915384615385
7c346d9b-9a0b-4aac-81e5-899147a2720f	51	1	124.4121090909091	126.35780769230769
7c346d9b-9a0b-4aac-81e5-899147a2720f	51	2	115.50358181818181	126.18092307692308
7c346d9b-9a0b-4aac-81e5-899147a2720f	51	3	119.44132727272728	149.1995
7c346d9b-9a0b-4aac-81e5-899147a2720f	51	4	115.9167090909091	122.48628846153846
7c346d9b-9a0b-4aac-81e5-899147a2720f	56	0	27.935447826086957	126.77194713656388
7c346d9b-9a0b-4aac-81e5-899147a2720f	56	1	27.89362608695652	29.922515418502204
7c346d9b-9a0b-4aac-81e5-899147a2720f	56	2	26.678217391304347	26.6591718061674
7c346d9b-9a0b-4aac-81e5-899147a2720f	56	3	34.26035217391304	29.5185859030837
7c346d9b-9a0b-4aac-81e5-899147a2720f	56	4	32.23089565217391	29.105524229074888
7c346d9b-9a0b-4aac-81e5-899147a2720f	58	0	256.81536	136.66559999999998
7c346d9b-9a0b-4aac-81e5-899147a2720f	58	1	27.253919999999997	27.58336
7c346d9b-9a0b-4aac-81e5-899147a2720f	58	2	26.57388	29.50256
7c346d9b-9a0b-4aac-81e5-899147a2720f	58	3	26.94132	27.78132
7c346d9b-9a0b-4aac-81e5-899147a2720f	58	4	26.843960000000003	26.236439999999998
7c346d9b-9a0b-4aac-81e5-899147a2720f	63	0	57.93970370370371	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	63	1	57.194324074074075	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	63	2	55.517944444444446	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	63	3	64.60507407407407	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	63	4	55.6365925925926	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	69	0	260.65270833333335	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	69	1	267.2079166666667	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	69	2	267.1527916666667	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	69	3	254.41475	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	69	4	254.80925	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	71	0	256.89404347826087	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	71	1	252.2658260869565	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	71	2	291.4510434782609	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	71	3	256.4497391304348	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	71	4	256.8077826086956	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	75	0	252.74847826086958	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	75	1	265.2758695652174	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	75	2	257.8907391304348	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	75	3	268.30591304347826	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	75	4	268.2444782608695	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	77	0	170.65335294117648	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	77	1	177.95088235294116	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	77	2	177.0830588235294	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	77	3	177.4245882352941	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	77	4	196.46591176470588	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	78	0	263.06628	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	78	1	823.38016	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	78	2	262.57612	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	78	3	267.31784	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	78	4	261.73220000000003	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	84	0	57.39480198019802	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	84	1	57.3979702970297	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	84	2	55.222396039603964	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	84	3	55.770168316831686	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	84	4	55.94186138613861	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	88	0	27.648230769230768	27.500783018867924
7c346d9b-9a0b-4aac-81e5-899147a2720f	88	1	28.38196153846154	27.509009433962262
7c346d9b-9a0b-4aac-81e5-899147a2720f	88	2	29.780991452991454	28.678372641509434
7c346d9b-9a0b-4aac-81e5-899147a2720f	88	3	28.417239316239318	27.928617924528304
7c346d9b-9a0b-4aac-81e5-899147a2720f	88	4	27.987803418803416	28.590801886792452
7c346d9b-9a0b-4aac-81e5-899147a2720f	18	0	192.89411881188119	136.71159615384616
7c346d9b-9a0b-4aac-81e5-899147a2720f	18	1	55.81281188118812	35.60005288461538
7c346d9b-9a0b-4aac-81e5-899147a2720f	18	2	54.42446534653465	151.9968076923077
7c346d9b-9a0b-4aac-81e5-899147a2720f	18	3	55.3360792079208	58.61673076923077
7c346d9b-9a0b-4aac-81e5-899147a2720f	18	4	56.53019801980198	31.49070673076923
7c346d9b-9a0b-4aac-81e5-899147a2720f	23	0	86.54295384615385	63.3763431372549
7c346d9b-9a0b-4aac-81e5-899147a2720f	23	1	88.66415384615385	64.31349019607843
7c346d9b-9a0b-4aac-81e5-899147a2720f	23	2	86.96544615384616	61.914382352941175
7c346d9b-9a0b-4aac-81e5-899147a2720f	23	3	85.18147692307693	62.8001568627451
7c346d9b-9a0b-4aac-81e5-899147a2720f	23	4	85.66269230769231	65.13964705882353
7c346d9b-9a0b-4aac-81e5-899147a2720f	25	0	213.93596153846153	65.09716504854369
7c346d9b-9a0b-4aac-81e5-899147a2720f	25	1	222.99023076923078	68.459
7c346d9b-9a0b-4aac-81e5-899147a2720f	25	2	220.5756923076923	62.150077669902906
7c346d9b-9a0b-4aac-81e5-899147a2720f	25	3	256.9728076923077	62.70801941747573
7c346d9b-9a0b-4aac-81e5-899147a2720f	25	4	214.61684615384613	69.96969902912622
7c346d9b-9a0b-4aac-81e5-899147a2720f	28	0	36.01279523809524	36.54007103825136
7c346d9b-9a0b-4aac-81e5-899147a2720f	28	1	40.12650952380952	37.711885245901634
7c346d9b-9a0b-4aac-81e5-899147a2720f	28	2	38.37841904761905	35.44868306010929
7c346d9b-9a0b-4aac-81e5-899147a2720f	28	3	44.16003333333333	114.89579781420765
7c346d9b-9a0b-4aac-81e5-899147a2720f	28	4	33.42899523809524	32.63406010928962
7c346d9b-9a0b-4aac-81e5-899147a2720f	29	0	1177.9972500000001	485.20820000000003
7c346d9b-9a0b-4aac-81e5-899147a2720f	29	1	814.9178333333333	1030.3288
7c346d9b-9a0b-4aac-81e5-899147a2720f	29	2	1088.6496666666667	600.5444
7c346d9b-9a0b-4aac-81e5-899147a2720f	29	3	1066.17	1285.4371999999998
7c346d9b-9a0b-4aac-81e5-899147a2720f	29	4	1061.96125	1176.8196
7c346d9b-9a0b-4aac-81e5-899147a2720f	32	0	829.7365	125.09266
7c346d9b-9a0b-4aac-81e5-899147a2720f	32	1	797.613625	125.28002000000001
7c346d9b-9a0b-4aac-81e5-899147a2720f	32	2	732.42275	126.49647999999999
7c346d9b-9a0b-4aac-81e5-899147a2720f	32	3	739.500875	122.00146000000001
7c346d9b-9a0b-4aac-81e5-899147a2720f	32	4	739.572375	122.28298000000001
7c346d9b-9a0b-4aac-81e5-899147a2720f	34	0	2662.144	411.4825333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	34	1	2959.5265	422.7322666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	34	2	2796.531	408.1970666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	34	3	2808.949	507.4312
7c346d9b-9a0b-4aac-81e5-899147a2720f	34	4	3763.8205	411.4678666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	36	0	170.58628571428574	60.82472321428571
7c346d9b-9a0b-4aac-81e5-899147a2720f	36	1	179.43774285714287	62.298473214285714
7c346d9b-9a0b-4aac-81e5-899147a2720f	36	2	187.46994285714285	57.97599107142857
7c346d9b-9a0b-4aac-81e5-899147a2720f	36	3	174.75094285714286	57.03825
7c346d9b-9a0b-4aac-81e5-899147a2720f	36	4	183.86117142857142	58.946910714285714
7c346d9b-9a0b-4aac-81e5-899147a2720f	40	0	270.548375	411.7337857142857
7c346d9b-9a0b-4aac-81e5-899147a2720f	40	1	281.7038333333333	421.06621428571424
7c346d9b-9a0b-4aac-81e5-899147a2720f	40	2	322.8305833333333	428.3563571428571
7c346d9b-9a0b-4aac-81e5-899147a2720f	40	3	259.63620833333334	408.3652857142857
7c346d9b-9a0b-4aac-81e5-899147a2720f	40	4	261.0617916666667	412.57892857142855
7c346d9b-9a0b-4aac-81e5-899147a2720f	43	0	262.32875	406.27346666666665
7c346d9b-9a0b-4aac-81e5-899147a2720f	43	1	254.54999999999998	411.14459999999997
7c346d9b-9a0b-4aac-81e5-899147a2720f	43	2	267.5310416666667	411.3102
7c346d9b-9a0b-4aac-81e5-899147a2720f	43	3	252.4009583333333	400.01366666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	43	4	275.844125	406.91659999999996
7c346d9b-9a0b-4aac-81e5-899147a2720f	50	0	28.313324675324672	28.454690677966102
7c346d9b-9a0b-4aac-81e5-899147a2720f	50	1	27.643199134199133	27.726927966101695
7c346d9b-9a0b-4aac-81e5-899147a2720f	50	2	27.13957142857143	28.0325
7c346d9b-9a0b-4aac-81e5-899147a2720f	50	3	27.527393939393942	27.433919491525423
7c346d9b-9a0b-4aac-81e5-899147a2720f	50	4	28.16820779220779	27.331313559322034
7c346d9b-9a0b-4aac-81e5-899147a2720f	57	0	266.99875000000003	397.1722142857143
7c346d9b-9a0b-4aac-81e5-899147a2720f	57	1	255.96183333333332	421.4297857142857
7c346d9b-9a0b-4aac-81e5-899147a2720f	57	2	274.31916666666666	400.02750000000003
7c346d9b-9a0b-4aac-81e5-899147a2720f	57	3	265.0187916666667	401.9984285714286
7c346d9b-9a0b-4aac-81e5-899147a2720f	57	4	256.42895833333336	397.74757142857146
7c346d9b-9a0b-4aac-81e5-899147a2720f	62	0	264.96829166666663	413.7294
7c346d9b-9a0b-4aac-81e5-899147a2720f	62	1	278.03575	405.3523333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	62	2	262.04283333333336	411.54740000000004
7c346d9b-9a0b-4aac-81e5-899147a2720f	62	3	253.60237500000002	411.42240000000004
7c346d9b-9a0b-4aac-81e5-899147a2720f	62	4	258.28325	418.29200000000003
7c346d9b-9a0b-4aac-81e5-899147a2720f	64	0	29.304238095238098	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	64	1	29.919675324675325	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	64	2	28.246190476190474	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	64	3	27.650177489177487	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	64	4	28.435636363636362	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	66	0	30.768004830917874	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	66	1	29.352937198067632	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	66	2	28.824845410628022	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	66	3	28.424961352657004	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	66	4	28.78999516908213	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	72	0	27.736087336244545	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	72	1	27.513489082969432	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	72	2	29.101930131004366	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	72	3	28.729917030567684	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	72	4	31.04089082969432	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	74	0	27.924329004329007	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	74	1	27.471922077922077	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	74	2	29.37700865800866	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	19	0	790.3075	133.05700000000002
7c346d9b-9a0b-4aac-81e5-899147a2720f	19	1	786.28875	133.26845652173913
7c346d9b-9a0b-4aac-81e5-899147a2720f	19	2	779.71775	132.9528695652174
7c346d9b-9a0b-4aac-81e5-899147a2720f	19	3	780.912375	128.98152173913041
7c346d9b-9a0b-4aac-81e5-899147a2720f	19	4	1441.519125	262.90404347826086
7c346d9b-9a0b-4aac-81e5-899147a2720f	20	0	234.8064666666667	62.77338834951456
7c346d9b-9a0b-4aac-81e5-899147a2720f	20	1	216.83806666666666	61.720543689320394
7c346d9b-9a0b-4aac-81e5-899147a2720f	20	2	219.96293333333332	62.54081553398058
7c346d9b-9a0b-4aac-81e5-899147a2720f	20	3	223.69763333333333	66.16363106796116
7c346d9b-9a0b-4aac-81e5-899147a2720f	20	4	227.26433333333335	63.475864077669904
7c346d9b-9a0b-4aac-81e5-899147a2720f	24	0	2250.2854285714284	135.05083333333332
7c346d9b-9a0b-4aac-81e5-899147a2720f	24	1	2994.4069999999997	133.48247916666665
7c346d9b-9a0b-4aac-81e5-899147a2720f	24	2	2573.6305714285713	138.27666666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	24	3	808.8199999999999	139.34952083333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	24	4	823.0724285714285	136.67806249999998
7c346d9b-9a0b-4aac-81e5-899147a2720f	33	0	387.75406666666663	167.85086666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	33	1	43.9952	59.2949
7c346d9b-9a0b-4aac-81e5-899147a2720f	33	2	44.8788	31.1902
7c346d9b-9a0b-4aac-81e5-899147a2720f	33	3	43.486266666666666	45.303999999999995
7c346d9b-9a0b-4aac-81e5-899147a2720f	33	4	43.84153333333334	28.355533333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	35	0	46.534387096774196	27.680635193133046
7c346d9b-9a0b-4aac-81e5-899147a2720f	35	1	43.86777419354839	28.802270386266095
7c346d9b-9a0b-4aac-81e5-899147a2720f	35	2	273.3929274193548	38.214
7c346d9b-9a0b-4aac-81e5-899147a2720f	35	3	48.023548387096774	28.9847982832618
7c346d9b-9a0b-4aac-81e5-899147a2720f	35	4	44.77115322580645	27.143751072961372
7c346d9b-9a0b-4aac-81e5-899147a2720f	38	0	3331.289	427.57873333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	38	1	3251.5445	415.0252
7c346d9b-9a0b-4aac-81e5-899147a2720f	38	2	2920.6235	404.61566666666664
7c346d9b-9a0b-4aac-81e5-899147a2720f	38	3	2989.823	448.31493333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	38	4	2923.484	403.5296666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	42	0	257.730125	416.8497857142857
7c346d9b-9a0b-4aac-81e5-899147a2720f	42	1	254.73829166666667	407.79421428571425
7c346d9b-9a0b-4aac-81e5-899147a2720f	42	2	269.2167083333333	424.10335714285713
7c346d9b-9a0b-4aac-81e5-899147a2720f	42	3	277.57025	417.252
7c346d9b-9a0b-4aac-81e5-899147a2720f	42	4	265.25804166666666	402.31971428571427
7c346d9b-9a0b-4aac-81e5-899147a2720f	45	0	266.9025	415.69846666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	45	1	254.2055	406.3249333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	45	2	253.79195454545453	427.546
7c346d9b-9a0b-4aac-81e5-899147a2720f	45	3	264.6765	404.0052
7c346d9b-9a0b-4aac-81e5-899147a2720f	45	4	272.7311818181818	417.21933333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	48	0	426.321625	200.59588
7c346d9b-9a0b-4aac-81e5-899147a2720f	48	1	304.252625	200.868
7c346d9b-9a0b-4aac-81e5-899147a2720f	48	2	252.034	27.46792
7c346d9b-9a0b-4aac-81e5-899147a2720f	48	3	40.6819375	32.18956
7c346d9b-9a0b-4aac-81e5-899147a2720f	48	4	38.5504375	32.885279999999995
7c346d9b-9a0b-4aac-81e5-899147a2720f	53	0	850.1175714285715	694.2105
7c346d9b-9a0b-4aac-81e5-899147a2720f	53	1	432.3008571428572	436.9111666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	53	2	275.149	403.92766666666665
7c346d9b-9a0b-4aac-81e5-899147a2720f	53	3	264.084	418.9975
7c346d9b-9a0b-4aac-81e5-899147a2720f	53	4	253.82471428571426	405.0165
7c346d9b-9a0b-4aac-81e5-899147a2720f	54	0	28.780817391304346	27.721473684210526
7c346d9b-9a0b-4aac-81e5-899147a2720f	54	1	27.100882608695652	26.7742149122807
7c346d9b-9a0b-4aac-81e5-899147a2720f	54	2	28.704017391304347	28.49938157894737
7c346d9b-9a0b-4aac-81e5-899147a2720f	54	3	27.920373913043477	35.22040789473684
7c346d9b-9a0b-4aac-81e5-899147a2720f	54	4	27.895982608695654	28.20260087719298
7c346d9b-9a0b-4aac-81e5-899147a2720f	55	0	255.95095833333335	413.55573333333336
7c346d9b-9a0b-4aac-81e5-899147a2720f	55	1	273.91629166666667	522.2429333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	55	2	260.97204166666666	411.8546
7c346d9b-9a0b-4aac-81e5-899147a2720f	55	3	270.63558333333333	398.96173333333337
7c346d9b-9a0b-4aac-81e5-899147a2720f	55	4	259.2855416666667	413.23319999999995
7c346d9b-9a0b-4aac-81e5-899147a2720f	59	0	273.70508333333333	417.46973333333335
7c346d9b-9a0b-4aac-81e5-899147a2720f	59	1	261.0359583333333	478.94173333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	59	2	260.68525	403.5797333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	59	3	262.90524999999997	417.88986666666665
7c346d9b-9a0b-4aac-81e5-899147a2720f	59	4	278.7554166666667	410.00713333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	60	0	28.027833333333334	28.923173913043478
7c346d9b-9a0b-4aac-81e5-899147a2720f	60	1	27.962367521367522	26.967108695652175
7c346d9b-9a0b-4aac-81e5-899147a2720f	60	2	27.782542735042735	28.865365217391304
7c346d9b-9a0b-4aac-81e5-899147a2720f	60	3	29.98042735042735	31.152347826086956
7c346d9b-9a0b-4aac-81e5-899147a2720f	60	4	29.85030769230769	28.355582608695652
7c346d9b-9a0b-4aac-81e5-899147a2720f	68	0	27.879021551724136	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	68	1	29.79084051724138	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	68	2	29.23121120689655	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	68	3	29.36232327586207	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	68	4	27.06097844827586	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	70	0	28.06610043668122	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	70	1	28.398816593886462	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	70	2	33.80927074235808	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	70	3	31.161034934497817	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	70	4	27.58130131004367	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	73	0	276.19641666666666	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	73	1	269.32983333333334	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	21	0	893.8811428571428	136.86117777777778
7c346d9b-9a0b-4aac-81e5-899147a2720f	21	1	3964.664285714286	411.35031111111107
7c346d9b-9a0b-4aac-81e5-899147a2720f	21	2	831.3137142857142	130.28348888888888
7c346d9b-9a0b-4aac-81e5-899147a2720f	21	3	882.5384285714287	142.47726666666665
7c346d9b-9a0b-4aac-81e5-899147a2720f	21	4	787.7777142857143	136.13404444444444
7c346d9b-9a0b-4aac-81e5-899147a2720f	22	0	11425.107	428.1295
7c346d9b-9a0b-4aac-81e5-899147a2720f	22	1	3477.654	426.2102142857143
7c346d9b-9a0b-4aac-81e5-899147a2720f	22	2	12288.236	431.5724285714286
7c346d9b-9a0b-4aac-81e5-899147a2720f	22	3	3414.0895	460.55178571428576
7c346d9b-9a0b-4aac-81e5-899147a2720f	22	4	14818.803	549.0900714285715
7c346d9b-9a0b-4aac-81e5-899147a2720f	26	0	426.9730714285714	450.80226666666664
7c346d9b-9a0b-4aac-81e5-899147a2720f	26	1	425.99557142857145	418.0856
7c346d9b-9a0b-4aac-81e5-899147a2720f	26	2	425.6019285714286	422.9106
7c346d9b-9a0b-4aac-81e5-899147a2720f	26	3	438.6743571428571	428.1444666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	26	4	521.9011428571429	449.4310666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	30	0	133.65370000000001	482.7267708333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	30	1	591.717	386.6075
7c346d9b-9a0b-4aac-81e5-899147a2720f	30	2	586.7587000000001	425.404875
7c346d9b-9a0b-4aac-81e5-899147a2720f	30	3	537.6055	404.8026875
7c346d9b-9a0b-4aac-81e5-899147a2720f	30	4	542.4235	395.23889583333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	39	0	49.08664	33.34738461538461
7c346d9b-9a0b-4aac-81e5-899147a2720f	39	1	52.764584	36.62896581196581
7c346d9b-9a0b-4aac-81e5-899147a2720f	39	2	50.840088	27.60841452991453
7c346d9b-9a0b-4aac-81e5-899147a2720f	39	3	48.437343999999996	27.588115384615385
7c346d9b-9a0b-4aac-81e5-899147a2720f	39	4	49.206784	28.330581196581196
7c346d9b-9a0b-4aac-81e5-899147a2720f	41	0	49.78879365079365	34.073208888888885
7c346d9b-9a0b-4aac-81e5-899147a2720f	41	1	51.43489682539682	31.486484444444443
7c346d9b-9a0b-4aac-81e5-899147a2720f	41	2	54.0649126984127	33.55320888888889
7c346d9b-9a0b-4aac-81e5-899147a2720f	41	3	57.24921428571428	28.685591111111112
7c346d9b-9a0b-4aac-81e5-899147a2720f	41	4	50.04403174603174	27.10556
7c346d9b-9a0b-4aac-81e5-899147a2720f	46	0	41.34553146853147	27.52323206751055
7c346d9b-9a0b-4aac-81e5-899147a2720f	46	1	39.12822377622378	28.40213924050633
7c346d9b-9a0b-4aac-81e5-899147a2720f	46	2	39.68402097902098	27.810227848101267
7c346d9b-9a0b-4aac-81e5-899147a2720f	46	3	38.94781818181818	30.785556962025314
7c346d9b-9a0b-4aac-81e5-899147a2720f	46	4	39.28144755244755	28.482839662447258
7c346d9b-9a0b-4aac-81e5-899147a2720f	49	0	261.5986666666667	413.83633333333336
7c346d9b-9a0b-4aac-81e5-899147a2720f	49	1	260.416875	411.05106666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	49	2	274.20937499999997	408.0527333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	49	3	255.09391666666667	411.737
7c346d9b-9a0b-4aac-81e5-899147a2720f	49	4	260.4327083333333	423.5819333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	52	0	2797.8085	412.2914
7c346d9b-9a0b-4aac-81e5-899147a2720f	52	1	2782.775	401.9126
7c346d9b-9a0b-4aac-81e5-899147a2720f	52	2	2878.64	406.6274
7c346d9b-9a0b-4aac-81e5-899147a2720f	52	3	2764.3605	413.84166666666664
7c346d9b-9a0b-4aac-81e5-899147a2720f	52	4	2877.8385	413.9979333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	61	0	277.2697083333333	412.71686666666665
7c346d9b-9a0b-4aac-81e5-899147a2720f	61	1	258.9657916666667	413.9558666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	61	2	258.43766666666664	408.0294
7c346d9b-9a0b-4aac-81e5-899147a2720f	61	3	264.10833333333335	407.8063333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	61	4	293.715125	407.6914
7c346d9b-9a0b-4aac-81e5-899147a2720f	65	0	59.38470754716982	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	65	1	59.44225471698113	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	65	2	56.25779245283019	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	65	3	55.756292452830195	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	65	4	56.98472641509434	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	67	0	263.5958181818182	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	67	1	265.2097727272727	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	67	2	264.4191818181818	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	67	3	385.3615	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	67	4	412.2934090909091	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	87	0	27.490705627705626	32.62858951965065
7c346d9b-9a0b-4aac-81e5-899147a2720f	87	1	29.559389610389612	27.939528384279477
7c346d9b-9a0b-4aac-81e5-899147a2720f	87	2	27.359025974025975	28.488860262008732
7c346d9b-9a0b-4aac-81e5-899147a2720f	87	3	29.728796536796537	26.876707423580786
7c346d9b-9a0b-4aac-81e5-899147a2720f	87	4	29.384818181818183	31.774624454148473
7c346d9b-9a0b-4aac-81e5-899147a2720f	89	0	29.867172248803826	27.42518695652174
7c346d9b-9a0b-4aac-81e5-899147a2720f	89	1	81.88978468899522	27.736552173913044
7c346d9b-9a0b-4aac-81e5-899147a2720f	89	2	33.2691052631579	28.42889565217391
7c346d9b-9a0b-4aac-81e5-899147a2720f	89	3	27.337933014354064	29.26258695652174
7c346d9b-9a0b-4aac-81e5-899147a2720f	89	4	28.664105263157893	27.29838260869565
7c346d9b-9a0b-4aac-81e5-899147a2720f	93	0	27.83087614678899	26.724904564315352
7c346d9b-9a0b-4aac-81e5-899147a2720f	93	1	32.455100917431196	34.37435684647303
7c346d9b-9a0b-4aac-81e5-899147a2720f	93	2	28.65411467889908	28.933195020746886
7c346d9b-9a0b-4aac-81e5-899147a2720f	93	3	28.629990825688072	28.8908755186722
7c346d9b-9a0b-4aac-81e5-899147a2720f	93	4	28.48931651376147	37.22314522821577
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	0	2436.651	2041.82
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	1	272.9045	1699.2675
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	2	264.29575	2109.6025
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	3	276.932	444.599
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	4	1399.20975	400.797
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	5	274.44725	400.7065
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	6	827.55475	434.53
7c346d9b-9a0b-4aac-81e5-899147a2720f	73	2	256.65729166666665	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	73	3	276.47320833333333	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	73	4	307.1975	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	76	0	56.52098198198198	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	76	1	60.43796396396396	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	76	2	58.72159459459459	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	76	3	57.22708108108108	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	76	4	56.474225225225226	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	80	0	28.817761904761905	27.45145493562232
7c346d9b-9a0b-4aac-81e5-899147a2720f	80	1	28.315232804232803	29.642557939914166
7c346d9b-9a0b-4aac-81e5-899147a2720f	80	2	28.010164021164023	28.02449785407725
7c346d9b-9a0b-4aac-81e5-899147a2720f	80	3	27.197264550264553	27.774892703862662
7c346d9b-9a0b-4aac-81e5-899147a2720f	80	4	27.119021164021163	27.68317596566524
7c346d9b-9a0b-4aac-81e5-899147a2720f	82	0	294.39561904761905	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	82	1	261.12219047619044	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	82	2	303.76604761904764	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	82	3	269.68780952380956	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	82	4	286.13009523809524	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	86	0	27.84435744680851	30.278669950738916
7c346d9b-9a0b-4aac-81e5-899147a2720f	86	1	28.082421276595742	28.55193596059113
7c346d9b-9a0b-4aac-81e5-899147a2720f	86	2	28.446425531914894	61.13256157635468
7c346d9b-9a0b-4aac-81e5-899147a2720f	86	3	29.528540425531915	143.23844827586205
7c346d9b-9a0b-4aac-81e5-899147a2720f	86	4	28.438327659574465	29.012847290640394
7c346d9b-9a0b-4aac-81e5-899147a2720f	94	0	202.63535021097047	199.43839737991266
7c346d9b-9a0b-4aac-81e5-899147a2720f	94	1	202.66282278481012	203.2967248908297
7c346d9b-9a0b-4aac-81e5-899147a2720f	94	2	81.9898776371308	222.46718340611355
7c346d9b-9a0b-4aac-81e5-899147a2720f	94	3	101.56943037974685	146.0098733624454
7c346d9b-9a0b-4aac-81e5-899147a2720f	94	4	205.81003797468355	199.3977554585153
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	0	957.6951428571429	1002.9976
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	1	2850.0434285714286	2096.4786
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	2	2819.881142857143	1024.1972
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	3	849.4748571428571	946.4554
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	4	828.8847142857143	907.348
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	5	1028.7154285714284	693.2805999999999
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	6	813.7551428571429	1113.2422000000001
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	7	1023.7504285714285	550.1020000000001
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	8	1127.1171428571429	1103.9188
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	9	815.9234285714285	964.7897999999999
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	10	843.4035714285714	979.8961999999999
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	11	802.5998571428571	954.6468000000001
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	12	801.9012857142858	911.1532
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	13	1196.473	1505.3278
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	14	870.3512857142857	921.8111999999999
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	15	810.2828571428571	1311.5924
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	16	806.6975714285715	946.9444
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	17	828.2794285714286	950.0862
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	18	796.59	945.5536
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	19	837.9275714285715	953.2861999999999
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	20	1041.2445714285716	664.731
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	0	498.1713846153846	374.4972352941177
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	1	710.6507692307691	382.2211176470588
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	2	2190.082923076923	912.614294117647
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	3	515.6203076923077	604.5828823529412
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	4	516.6253076923077	376.5434117647059
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	5	512.828923076923	365.14317647058823
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	6	531.0692307692308	367.3862352941176
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	7	520.4108461538461	363.81247058823527
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	8	528.3688461538461	149.6931176470588
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	9	221.756	634.3670588235294
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	10	112.16353846153847	532.6650588235294
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	11	114.5263076923077	190.83741176470588
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	12	352.2592307692308	382.214
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	13	1433.321	1053.5769411764707
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	14	1841.8858461538462	1039.2565294117649
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	15	923.3382307692308	1106.8674705882352
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	16	541.7076923076922	396.12247058823533
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	17	528.3372307692308	368.5578823529412
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	18	530.3533076923077	367.751
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	19	533.1624615384616	379.01099999999997
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	20	542.338923076923	375.4896470588235
a8a02357-b547-47d5-8fee-99cb71d451a8	1	0	3107.41	2121.873
a8a02357-b547-47d5-8fee-99cb71d451a8	1	1	2603.5027999999998	2072.342909090909
a8a02357-b547-47d5-8fee-99cb71d451a8	1	2	2085.8797999999997	1921.07
a8a02357-b547-47d5-8fee-99cb71d451a8	1	3	2587.3255	1531.3643636363638
a8a02357-b547-47d5-8fee-99cb71d451a8	1	4	2515.2452000000003	2009.361090909091
a8a02357-b547-47d5-8fee-99cb71d451a8	4	0	4998.4015	2586.412
a8a02357-b547-47d5-8fee-99cb71d451a8	4	1	5291.802	2249.259
a8a02357-b547-47d5-8fee-99cb71d451a8	4	2	4453.77	2462.1235
a8a02357-b547-47d5-8fee-99cb71d451a8	4	3	3811.465	2193.3195
a8a02357-b547-47d5-8fee-99cb71d451a8	4	4	4276.3565	2664.874
a8a02357-b547-47d5-8fee-99cb71d451a8	6	0	3432.2483333333334	2066.1678
a8a02357-b547-47d5-8fee-99cb71d451a8	6	1	2319.6446666666666	2025.279
7c346d9b-9a0b-4aac-81e5-899147a2720f	74	3	27.166281385281387	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	74	4	28.401549783549783	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	79	0	256.46025000000003	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	79	1	257.81945833333333	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	79	2	258.59049999999996	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	79	3	254.78	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	79	4	260.77833333333336	\N
7c346d9b-9a0b-4aac-81e5-899147a2720f	81	0	27.409551111111114	28.08632051282051
7c346d9b-9a0b-4aac-81e5-899147a2720f	81	1	28.64257333333333	27.829128205128203
7c346d9b-9a0b-4aac-81e5-899147a2720f	81	2	28.92007111111111	37.71562393162393
7c346d9b-9a0b-4aac-81e5-899147a2720f	81	3	27.301568888888887	26.932230769230767
7c346d9b-9a0b-4aac-81e5-899147a2720f	81	4	28.756475555555557	27.84119658119658
7c346d9b-9a0b-4aac-81e5-899147a2720f	83	0	32.512298642533935	31.1365327510917
7c346d9b-9a0b-4aac-81e5-899147a2720f	83	1	26.74061085972851	27.280475982532753
7c346d9b-9a0b-4aac-81e5-899147a2720f	83	2	27.35710859728507	31.97824017467249
7c346d9b-9a0b-4aac-81e5-899147a2720f	83	3	28.613493212669685	27.669240174672492
7c346d9b-9a0b-4aac-81e5-899147a2720f	83	4	27.57253393665158	28.332842794759824
7c346d9b-9a0b-4aac-81e5-899147a2720f	85	0	27.25505357142857	27.798444444444446
7c346d9b-9a0b-4aac-81e5-899147a2720f	85	1	36.273892857142854	27.748578703703703
7c346d9b-9a0b-4aac-81e5-899147a2720f	85	2	33.454629464285716	31.47724074074074
7c346d9b-9a0b-4aac-81e5-899147a2720f	85	3	29.22634375	28.092282407407406
7c346d9b-9a0b-4aac-81e5-899147a2720f	85	4	28.633263392857142	28.780564814814813
7c346d9b-9a0b-4aac-81e5-899147a2720f	90	0	26.933519823788544	28.974306976744185
7c346d9b-9a0b-4aac-81e5-899147a2720f	90	1	27.580810572687223	27.392916279069766
7c346d9b-9a0b-4aac-81e5-899147a2720f	90	2	27.03728193832599	27.996795348837207
7c346d9b-9a0b-4aac-81e5-899147a2720f	90	3	29.774837004405285	27.107218604651163
7c346d9b-9a0b-4aac-81e5-899147a2720f	90	4	31.964541850220265	30.24501395348837
7c346d9b-9a0b-4aac-81e5-899147a2720f	92	0	27.144224669603524	27.167558951965066
7c346d9b-9a0b-4aac-81e5-899147a2720f	92	1	28.489607929515415	28.987305676855893
7c346d9b-9a0b-4aac-81e5-899147a2720f	92	2	27.848409691629957	29.261572052401746
7c346d9b-9a0b-4aac-81e5-899147a2720f	92	3	28.174568281938328	27.606812227074236
7c346d9b-9a0b-4aac-81e5-899147a2720f	92	4	26.906775330396474	28.13198689956332
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	0	56.13926315789473	91.1558888888889
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	1	59.62815789473684	146.87753333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	2	73.71457894736842	195.54637777777776
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	3	162.62478947368422	71.76973333333333
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	4	57.410868421052626	206.27404444444446
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	5	106.88944736842105	56.90451111111111
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	6	104.28431578947368	107.29057777777778
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	7	109.79386842105264	209.57111111111112
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	8	169.72523684210526	158.00193333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	9	137.84989473684212	83.80231111111111
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	10	162.01444736842106	413.9028666666667
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	11	225.46794736842102	426.04786666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	12	224.56360526315788	229.2714222222222
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	13	227.02823684210526	238.47313333333332
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	14	230.84644736842108	233.7976888888889
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	15	55.60665789473684	106.79633333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	16	55.09597368421053	223.66066666666666
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	17	55.524157894736845	170.52233333333334
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	18	56.63623684210527	145.6374
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	19	210.93702631578947	55.252311111111105
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	20	55.82392105263158	56.105244444444445
a8a02357-b547-47d5-8fee-99cb71d451a8	2	0	3581.6085	1969.80025
a8a02357-b547-47d5-8fee-99cb71d451a8	2	1	3463.7275	1986.882
a8a02357-b547-47d5-8fee-99cb71d451a8	2	2	3449.997	2029.28675
a8a02357-b547-47d5-8fee-99cb71d451a8	2	3	2879.6465	1892.9335
a8a02357-b547-47d5-8fee-99cb71d451a8	2	4	3502.5855	2268.766
a8a02357-b547-47d5-8fee-99cb71d451a8	5	0	1703.8142	1458.7764
a8a02357-b547-47d5-8fee-99cb71d451a8	5	1	3034.1016	2736.2899
a8a02357-b547-47d5-8fee-99cb71d451a8	5	2	2798.9033	2519.4632
a8a02357-b547-47d5-8fee-99cb71d451a8	5	3	2820.5179	2287.8406999999997
a8a02357-b547-47d5-8fee-99cb71d451a8	5	4	2483.5568	2205.8629
a8a02357-b547-47d5-8fee-99cb71d451a8	7	0	2026.4115	2525.050272727273
a8a02357-b547-47d5-8fee-99cb71d451a8	7	1	3429.0225	2347.599272727273
a8a02357-b547-47d5-8fee-99cb71d451a8	7	2	3655.6225	2536.856090909091
a8a02357-b547-47d5-8fee-99cb71d451a8	7	3	3686.0995	2714.4974545454547
a8a02357-b547-47d5-8fee-99cb71d451a8	7	4	3797.208	2279.514272727273
a8a02357-b547-47d5-8fee-99cb71d451a8	16	0	127813.71	2044.782857142857
a8a02357-b547-47d5-8fee-99cb71d451a8	16	1	25115.173	2013.7532857142855
a8a02357-b547-47d5-8fee-99cb71d451a8	16	2	25727.872	1477.0364285714284
a8a02357-b547-47d5-8fee-99cb71d451a8	16	3	19346.251	1719.8075714285715
a8a02357-b547-47d5-8fee-99cb71d451a8	16	4	25475.94	1649.7174285714286
9911fa00-1e20-4000-a292-3aab6bffc529	1	0	951.20175	2943.742
9911fa00-1e20-4000-a292-3aab6bffc529	1	1	1564.27675	1102.198
9911fa00-1e20-4000-a292-3aab6bffc529	1	2	910.82875	574.106
9911fa00-1e20-4000-a292-3aab6bffc529	1	3	766.3725	444.093
9911fa00-1e20-4000-a292-3aab6bffc529	1	4	443.03875	451.227
9911fa00-1e20-4000-a292-3aab6bffc529	4	0	1638.384	1167.971
9911fa00-1e20-4000-a292-3aab6bffc529	4	1	2546.707	1156.83
9911fa00-1e20-4000-a292-3aab6bffc529	4	2	1213.016	1058.977
9911fa00-1e20-4000-a292-3aab6bffc529	5	0	7102.774	3562.352
7c346d9b-9a0b-4aac-81e5-899147a2720f	91	0	195.3281785714286	178.450375
7c346d9b-9a0b-4aac-81e5-899147a2720f	91	1	27.463285714285714	28.39984375
7c346d9b-9a0b-4aac-81e5-899147a2720f	91	2	27.31732142857143	26.8171875
7c346d9b-9a0b-4aac-81e5-899147a2720f	91	3	26.817464285714287	27.30496875
7c346d9b-9a0b-4aac-81e5-899147a2720f	91	4	26.638571428571428	26.2166875
a8a02357-b547-47d5-8fee-99cb71d451a8	8	0	2114.9754000000003	2038.498
a8a02357-b547-47d5-8fee-99cb71d451a8	8	1	2371.692	2138.175
a8a02357-b547-47d5-8fee-99cb71d451a8	8	2	2093.3499	1863.9504000000002
a8a02357-b547-47d5-8fee-99cb71d451a8	8	3	1571.502	1820.5892
a8a02357-b547-47d5-8fee-99cb71d451a8	8	4	2039.1933000000001	2088.634
a8a02357-b547-47d5-8fee-99cb71d451a8	9	0	77903.536	2327.5899090909093
a8a02357-b547-47d5-8fee-99cb71d451a8	9	1	61362.558	2420.794727272727
a8a02357-b547-47d5-8fee-99cb71d451a8	9	2	89669.337	2772.421545454545
a8a02357-b547-47d5-8fee-99cb71d451a8	9	3	45109.86	2835.414272727273
a8a02357-b547-47d5-8fee-99cb71d451a8	9	4	33096.354	1545.0045454545455
a8a02357-b547-47d5-8fee-99cb71d451a8	15	0	28705.328	1625.1713636363636
a8a02357-b547-47d5-8fee-99cb71d451a8	15	1	96430.45	2563.5725454545454
a8a02357-b547-47d5-8fee-99cb71d451a8	15	2	28890.354	2908.209
a8a02357-b547-47d5-8fee-99cb71d451a8	15	3	43548.681	3052.954272727273
a8a02357-b547-47d5-8fee-99cb71d451a8	15	4	24931.418	1478.4852727272728
9911fa00-1e20-4000-a292-3aab6bffc529	3	0	514.8338	1234.7964
9911fa00-1e20-4000-a292-3aab6bffc529	3	1	715.1234000000001	626.2747999999999
9911fa00-1e20-4000-a292-3aab6bffc529	3	2	1086.7044	723.3428
9911fa00-1e20-4000-a292-3aab6bffc529	3	3	430.6638	917.4108
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	7	1358.68875	422.202
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	8	272.113	401.7635
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	9	259.632	418.0595
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	10	567.918	1013.957
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	11	271.374	414.788
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	12	613.27275	605.942
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	13	758.876	407.284
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	14	1316.5145	399.77
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	15	998.34275	402.1395
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	16	262.94325	1477.672
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	17	681.68125	399.5545
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	18	253.26275	401.4735
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	19	268.128	2435.8945
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	20	268.6265	414.2375
a8a02357-b547-47d5-8fee-99cb71d451a8	3	0	3123.77975	2523.43625
a8a02357-b547-47d5-8fee-99cb71d451a8	3	1	2985.37775	2879.29375
a8a02357-b547-47d5-8fee-99cb71d451a8	3	2	2582.34175	2231.471
a8a02357-b547-47d5-8fee-99cb71d451a8	3	3	2480.83625	1991.711
a8a02357-b547-47d5-8fee-99cb71d451a8	3	4	2029.239	1708.222
a8a02357-b547-47d5-8fee-99cb71d451a8	11	0	21055.296	1559.9098181818183
a8a02357-b547-47d5-8fee-99cb71d451a8	11	1	67686.33	1989.3927272727271
a8a02357-b547-47d5-8fee-99cb71d451a8	11	2	68157.995	2979.389818181818
a8a02357-b547-47d5-8fee-99cb71d451a8	11	3	28523.106	2088.587
a8a02357-b547-47d5-8fee-99cb71d451a8	11	4	25370.903	1468.2688181818182
a8a02357-b547-47d5-8fee-99cb71d451a8	12	0	40236.338	2226.216
a8a02357-b547-47d5-8fee-99cb71d451a8	12	1	19579.388	883.858
a8a02357-b547-47d5-8fee-99cb71d451a8	12	2	169346.952	2109.342
a8a02357-b547-47d5-8fee-99cb71d451a8	12	3	21507.205	2149.6875
a8a02357-b547-47d5-8fee-99cb71d451a8	12	4	23758.368	1574.754
a8a02357-b547-47d5-8fee-99cb71d451a8	14	0	24511.971	1541.4716666666668
a8a02357-b547-47d5-8fee-99cb71d451a8	14	1	22321.201	1995.384222222222
a8a02357-b547-47d5-8fee-99cb71d451a8	14	2	25155.167	2022.3180000000002
a8a02357-b547-47d5-8fee-99cb71d451a8	14	3	21042.954	1707.6222222222223
a8a02357-b547-47d5-8fee-99cb71d451a8	14	4	21747.204	1907.7708888888887
a8a02357-b547-47d5-8fee-99cb71d451a8	6	2	4467.680666666666	2599.9412
a8a02357-b547-47d5-8fee-99cb71d451a8	6	3	3841.583	2035.0716
a8a02357-b547-47d5-8fee-99cb71d451a8	6	4	4466.114666666666	2127.6192
a8a02357-b547-47d5-8fee-99cb71d451a8	10	0	64596.154	2451.8158333333336
a8a02357-b547-47d5-8fee-99cb71d451a8	10	1	41511.61	2024.2254999999998
a8a02357-b547-47d5-8fee-99cb71d451a8	10	2	24374.393	1135.2111666666667
a8a02357-b547-47d5-8fee-99cb71d451a8	10	3	21837.665	865.6505000000001
a8a02357-b547-47d5-8fee-99cb71d451a8	10	4	95495.076	2103.758166666667
a8a02357-b547-47d5-8fee-99cb71d451a8	13	0	62480.304	2902.78025
a8a02357-b547-47d5-8fee-99cb71d451a8	13	1	29401.934	2357.59
a8a02357-b547-47d5-8fee-99cb71d451a8	13	2	18250.616	1681.25125
a8a02357-b547-47d5-8fee-99cb71d451a8	13	3	23098.89	1796.5175
a8a02357-b547-47d5-8fee-99cb71d451a8	13	4	19572.486	1523.8485
9911fa00-1e20-4000-a292-3aab6bffc529	2	0	469.2924	914.7931428571428
9911fa00-1e20-4000-a292-3aab6bffc529	2	1	284.2672	630.4597142857143
9911fa00-1e20-4000-a292-3aab6bffc529	2	2	700.8948	389.7597142857143
9911fa00-1e20-4000-a292-3aab6bffc529	2	3	797.1494	268.7255714285714
9911fa00-1e20-4000-a292-3aab6bffc529	5	1	6115.332	3367.878
\.


--
-- Data for Name: standings; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.standings (cluster, shape, collective, sweep_id, is_imported, standing) FROM stdin;
east	backend=Cpu nodes=2 ranks=2	AllReduce	a8a02357-b547-47d5-8fee-99cb71d451a8	0	{"cluster":"east","shape":{"backend":"Cpu","nodes":2,"ranks":2},"collective":"AllReduce","sweep":"a8a02357-b547-47d5-8fee-99cb71d451a8","rungs":[{"size":262144,"measured":262144,"defaultUs":2069.255354545455,"tunedUs":2069.255354545455,"speedup":1.0,"change":null}],"rejected":0,"trend":null}
\.


--
-- Data for Name: sweeps; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.sweeps (id, name, cluster, spec, phase, message, attempt, fingerprint, network, findings, stage, trials, spent_seconds, revision, results, workloads, rejected, comparison, is_expired, created_at, updated_at) FROM stdin;
7c346d9b-9a0b-4aac-81e5-899147a2720f	first	east	{"cluster":"east","backend":"Cpu","nodes":2,"ranksPerNode":1,"collectives":["AllReduce"],"sizes":{"min":1024,"max":65536,"factor":4},"budgetSeconds":20,"datatype":null,"transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":null,"protocols":null,"channels":[1],"chunkSizes":[512,65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":false,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Tcp"}	{"groups":[["n3","n2"]],"slow":[]}	\N	{"purpose":"Confirm","progress":1.0}	99	15.770699318999998	1	[{"nodes":2,"ranks":2,"collective":"AllReduce","bytes":1024,"verdict":"Default","default":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"defaultUs":28.865365217391304,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null},{"nodes":2,"ranks":2,"collective":"AllReduce","bytes":4096,"verdict":"Default","default":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"defaultUs":62.78677260612983,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null},{"nodes":2,"ranks":2,"collective":"AllReduce","bytes":16384,"verdict":"Default","default":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"defaultUs":145.32495744680853,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null},{"nodes":2,"ranks":2,"collective":"AllReduce","bytes":65536,"verdict":"Default","default":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"defaultUs":418.29200000000003,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null}]	[]	[]	null	0	1798892509	1798892525
9911fa00-1e20-4000-a292-3aab6bffc529	unfinished	east	{"cluster":"east","backend":"Cpu","nodes":2,"ranksPerNode":1,"collectives":["AllReduce"],"sizes":{"min":1024,"max":1048576,"factor":4},"budgetSeconds":15,"datatype":null,"transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":null,"protocols":null,"channels":[1],"chunkSizes":[512,65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":false,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Suspended	\N	1	{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Tcp"}	{"groups":[["n3","n2"]],"slow":[]}	\N	{"purpose":"Screen","progress":0.11350115153333332}	6	1.882091799	\N	[]	[]	[]	\N	0	1798892539	1798892541
a8a02357-b547-47d5-8fee-99cb71d451a8	second	east	{"cluster":"east","backend":"Cpu","nodes":2,"ranksPerNode":1,"collectives":["AllReduce"],"sizes":{"min":262144,"max":262144,"factor":4},"budgetSeconds":20,"datatype":null,"transport":"Auto","groups":null,"workloads":[],"search":{"algorithms":null,"protocols":null,"channels":[1],"chunkSizes":[512,65536],"bucketSizes":null,"env":null},"maxNoisePercent":1000000,"requireApproval":false,"env":[],"suspend":false,"image":null,"imagePullPolicy":null,"imagePullSecrets":[],"nodeSelector":{},"tolerations":[],"resources":{"requests":{},"limits":{}},"annotations":{},"queueName":null,"shmSize":null,"startTimeoutSeconds":600,"backoffLimit":20}	Succeeded	\N	1	{"cores":"2","engineVersion":"0.1.0","instructionSet":"AVX2","processor":"AMD EPYC","transport":"Tcp"}	{"groups":[["n2","n1"]],"slow":[]}	\N	{"purpose":"Refine","progress":1.0}	17	9.535501608	2	[{"nodes":2,"ranks":2,"collective":"AllReduce","bytes":262144,"verdict":"Default","default":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"defaultUs":2069.255354545455,"winner":null,"tuned":null,"tunedUs":null,"speedup":null,"speedupInterval":null,"overallSpeedup":null}]	[]	[]	null	0	1798892527	1798892537
\.


--
-- Data for Name: tallies; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.tallies (cluster, name, value) FROM stdin;
east	{"FailedAt":{"backend":"Cpu","nodes":2,"ranks":2}}	0
east	{"Fetches":"Tuned"}	3
east	{"SlowLinks":{"backend":"Cpu","nodes":2,"ranks":2}}	0
east	{"Trials":"Linked"}	3
east	{"RankSeconds":"Cpu"}	54.37658545199998
east	{"Trials":"Measured"}	119
\.


--
-- Data for Name: trials; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.trials (sweep_id, number, collective, bytes, request, result, outcome) FROM stdin;
7c346d9b-9a0b-4aac-81e5-899147a2720f	0	AllReduce	1024	{"number":0,"launch":0,"purpose":"Probe","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":null,"repeats":0,"alone":false,"sampleMicros":6250}	Linked	{"result":"Linked","matrix":{"nodes":["n3","n2"],"links":[{"from":0,"to":1,"latencyUs":17.7985,"bytesPerSecond":2385086838.391087},{"from":1,"to":0,"latencyUs":17.0665,"bytesPerSecond":2260363526.2294855}]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	1	AllReduce	1024	{"number":1,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	2	AllReduce	4096	{"number":2,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	3	AllReduce	16384	{"number":3,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	4	AllReduce	65536	{"number":4,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	5	AllReduce	1024	{"number":5,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	6	AllReduce	1024	{"number":6,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	7	AllReduce	1024	{"number":7,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	8	AllReduce	4096	{"number":8,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	9	AllReduce	4096	{"number":9,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	10	AllReduce	4096	{"number":10,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	11	AllReduce	16384	{"number":11,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	12	AllReduce	16384	{"number":12,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	13	AllReduce	16384	{"number":13,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	14	AllReduce	65536	{"number":14,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	17	AllReduce	65536	{"number":17,"launch":1,"purpose":"Refine","round":1,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	18	AllReduce	1024	{"number":18,"launch":1,"purpose":"Refine","round":1,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	28	AllReduce	1024	{"number":28,"launch":1,"purpose":"Refine","round":6,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	32	AllReduce	16384	{"number":32,"launch":1,"purpose":"Refine","round":8,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	38	AllReduce	65536	{"number":38,"launch":1,"purpose":"Refine","round":11,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	45	AllReduce	65536	{"number":45,"launch":1,"purpose":"Refine","round":15,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	48	AllReduce	1024	{"number":48,"launch":1,"purpose":"Refine","round":16,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	52	AllReduce	65536	{"number":52,"launch":1,"purpose":"Refine","round":18,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	63	AllReduce	4096	{"number":63,"launch":1,"purpose":"Refine","round":25,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	15	AllReduce	65536	{"number":15,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	16	AllReduce	65536	{"number":16,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	19	AllReduce	16384	{"number":19,"launch":1,"purpose":"Refine","round":2,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	20	AllReduce	4096	{"number":20,"launch":1,"purpose":"Refine","round":2,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	21	AllReduce	16384	{"number":21,"launch":1,"purpose":"Refine","round":3,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	24	AllReduce	16384	{"number":24,"launch":1,"purpose":"Refine","round":4,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	25	AllReduce	4096	{"number":25,"launch":1,"purpose":"Refine","round":5,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	34	AllReduce	65536	{"number":34,"launch":1,"purpose":"Refine","round":9,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	36	AllReduce	4096	{"number":36,"launch":1,"purpose":"Refine","round":10,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	39	AllReduce	1024	{"number":39,"launch":1,"purpose":"Refine","round":12,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	43	AllReduce	65536	{"number":43,"launch":1,"purpose":"Refine","round":14,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	53	AllReduce	65536	{"number":53,"launch":1,"purpose":"Refine","round":19,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	22	AllReduce	65536	{"number":22,"launch":1,"purpose":"Refine","round":3,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	23	AllReduce	4096	{"number":23,"launch":1,"purpose":"Refine","round":4,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	26	AllReduce	65536	{"number":26,"launch":1,"purpose":"Refine","round":5,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	27	AllReduce	4096	{"number":27,"launch":1,"purpose":"Refine","round":6,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":2048},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	31	AllReduce	1024	{"number":31,"launch":1,"purpose":"Refine","round":8,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	40	AllReduce	65536	{"number":40,"launch":1,"purpose":"Refine","round":12,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	42	AllReduce	65536	{"number":42,"launch":1,"purpose":"Refine","round":13,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	46	AllReduce	1024	{"number":46,"launch":1,"purpose":"Refine","round":15,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	47	AllReduce	65536	{"number":47,"launch":1,"purpose":"Refine","round":16,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	49	AllReduce	65536	{"number":49,"launch":1,"purpose":"Refine","round":17,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	50	AllReduce	1024	{"number":50,"launch":1,"purpose":"Refine","round":17,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	65	AllReduce	4096	{"number":65,"launch":1,"purpose":"Refine","round":26,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	29	AllReduce	65536	{"number":29,"launch":1,"purpose":"Refine","round":7,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	30	AllReduce	16384	{"number":30,"launch":1,"purpose":"Refine","round":7,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	33	AllReduce	1024	{"number":33,"launch":1,"purpose":"Refine","round":9,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	35	AllReduce	1024	{"number":35,"launch":1,"purpose":"Refine","round":10,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	37	AllReduce	1024	{"number":37,"launch":1,"purpose":"Refine","round":11,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	41	AllReduce	1024	{"number":41,"launch":1,"purpose":"Refine","round":13,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	44	AllReduce	1024	{"number":44,"launch":1,"purpose":"Refine","round":14,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	51	AllReduce	16384	{"number":51,"launch":1,"purpose":"Refine","round":18,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	57	AllReduce	65536	{"number":57,"launch":1,"purpose":"Refine","round":21,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	58	AllReduce	1024	{"number":58,"launch":1,"purpose":"Refine","round":21,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	62	AllReduce	65536	{"number":62,"launch":1,"purpose":"Refine","round":24,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	54	AllReduce	1024	{"number":54,"launch":1,"purpose":"Refine","round":19,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	55	AllReduce	65536	{"number":55,"launch":1,"purpose":"Refine","round":20,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	56	AllReduce	1024	{"number":56,"launch":1,"purpose":"Refine","round":20,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	59	AllReduce	65536	{"number":59,"launch":1,"purpose":"Refine","round":22,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	60	AllReduce	1024	{"number":60,"launch":1,"purpose":"Refine","round":22,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	61	AllReduce	65536	{"number":61,"launch":1,"purpose":"Refine","round":23,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	69	AllReduce	65536	{"number":69,"launch":1,"purpose":"Refine","round":28,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	71	AllReduce	65536	{"number":71,"launch":1,"purpose":"Refine","round":29,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	73	AllReduce	65536	{"number":73,"launch":1,"purpose":"Refine","round":30,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	74	AllReduce	1024	{"number":74,"launch":1,"purpose":"Refine","round":30,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	77	AllReduce	4096	{"number":77,"launch":1,"purpose":"Refine","round":32,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	80	AllReduce	1024	{"number":80,"launch":1,"purpose":"Refine","round":33,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	64	AllReduce	1024	{"number":64,"launch":1,"purpose":"Refine","round":25,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	70	AllReduce	1024	{"number":70,"launch":1,"purpose":"Refine","round":28,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	72	AllReduce	1024	{"number":72,"launch":1,"purpose":"Refine","round":29,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	75	AllReduce	65536	{"number":75,"launch":1,"purpose":"Refine","round":31,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	76	AllReduce	4096	{"number":76,"launch":1,"purpose":"Refine","round":31,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	78	AllReduce	65536	{"number":78,"launch":1,"purpose":"Refine","round":32,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	79	AllReduce	65536	{"number":79,"launch":1,"purpose":"Refine","round":33,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	84	AllReduce	4096	{"number":84,"launch":1,"purpose":"Refine","round":35,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	85	AllReduce	1024	{"number":85,"launch":1,"purpose":"Refine","round":36,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	89	AllReduce	1024	{"number":89,"launch":1,"purpose":"Refine","round":40,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	91	AllReduce	1024	{"number":91,"launch":1,"purpose":"Refine","round":42,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	66	AllReduce	1024	{"number":66,"launch":1,"purpose":"Refine","round":26,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	67	AllReduce	65536	{"number":67,"launch":1,"purpose":"Refine","round":27,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	68	AllReduce	1024	{"number":68,"launch":1,"purpose":"Refine","round":27,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	88	AllReduce	1024	{"number":88,"launch":1,"purpose":"Refine","round":39,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	90	AllReduce	1024	{"number":90,"launch":1,"purpose":"Refine","round":41,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	94	AllReduce	1024	{"number":94,"launch":1,"purpose":"Refine","round":45,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	0	AllReduce	262144	{"number":0,"launch":0,"purpose":"Probe","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":null,"repeats":0,"alone":false,"sampleMicros":10000}	Linked	{"result":"Linked","matrix":{"nodes":["n2","n1"],"links":[{"from":0,"to":1,"latencyUs":30.442,"bytesPerSecond":1436512479.9535582},{"from":1,"to":0,"latencyUs":173.205,"bytesPerSecond":2170391873.7807307}]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	1	AllReduce	262144	{"number":1,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	4	AllReduce	262144	{"number":4,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	11	AllReduce	262144	{"number":11,"launch":1,"purpose":"Refine","round":3,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	12	AllReduce	262144	{"number":12,"launch":1,"purpose":"Refine","round":4,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	13	AllReduce	262144	{"number":13,"launch":1,"purpose":"Refine","round":5,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	81	AllReduce	1024	{"number":81,"launch":1,"purpose":"Refine","round":34,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	82	AllReduce	65536	{"number":82,"launch":1,"purpose":"Refine","round":34,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":true,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	83	AllReduce	1024	{"number":83,"launch":1,"purpose":"Refine","round":35,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	86	AllReduce	1024	{"number":86,"launch":1,"purpose":"Refine","round":37,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	87	AllReduce	1024	{"number":87,"launch":1,"purpose":"Refine","round":38,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	95	AllReduce	65536	{"number":95,"launch":2,"purpose":"Confirm","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":21,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	96	AllReduce	16384	{"number":96,"launch":2,"purpose":"Confirm","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":21,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":8192},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	97	AllReduce	4096	{"number":97,"launch":2,"purpose":"Confirm","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":21,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	2	AllReduce	262144	{"number":2,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	5	AllReduce	262144	{"number":5,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	7	AllReduce	262144	{"number":7,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	92	AllReduce	1024	{"number":92,"launch":1,"purpose":"Refine","round":43,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	93	AllReduce	1024	{"number":93,"launch":1,"purpose":"Refine","round":44,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
7c346d9b-9a0b-4aac-81e5-899147a2720f	98	AllReduce	65536	{"number":98,"launch":3,"purpose":"Confirm","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":21,"alone":false,"sampleMicros":6250}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	3	AllReduce	262144	{"number":3,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"DoubleBinaryTree","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	6	AllReduce	262144	{"number":6,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	8	AllReduce	262144	{"number":8,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
9911fa00-1e20-4000-a292-3aab6bffc529	0	AllReduce	1024	{"number":0,"launch":0,"purpose":"Probe","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":null,"repeats":0,"alone":false,"sampleMicros":3125}	Linked	{"result":"Linked","matrix":{"nodes":["n3","n2"],"links":[{"from":0,"to":1,"latencyUs":17.899,"bytesPerSecond":1199467685.4253647},{"from":1,"to":0,"latencyUs":17.442999999999998,"bytesPerSecond":1254250319.0346503}]}}
9911fa00-1e20-4000-a292-3aab6bffc529	1	AllReduce	1024	{"number":1,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":1024,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":5,"alone":false,"sampleMicros":3125}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":1024},"samplesUs":[]}}
9911fa00-1e20-4000-a292-3aab6bffc529	2	AllReduce	4096	{"number":2,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":4096,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":4,"alone":false,"sampleMicros":3125}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":4096},"samplesUs":[]}}
9911fa00-1e20-4000-a292-3aab6bffc529	5	AllReduce	262144	{"number":5,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":2,"alone":false,"sampleMicros":3125}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	9	AllReduce	262144	{"number":9,"launch":1,"purpose":"Refine","round":1,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"TwoShot","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	10	AllReduce	262144	{"number":10,"launch":1,"purpose":"Refine","round":2,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"HalvingDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	16	AllReduce	262144	{"number":16,"launch":1,"purpose":"Refine","round":8,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
9911fa00-1e20-4000-a292-3aab6bffc529	3	AllReduce	16384	{"number":3,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":16384,"candidate":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":4,"alone":false,"sampleMicros":3125}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"OneShot","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":16384},"samplesUs":[]}}
9911fa00-1e20-4000-a292-3aab6bffc529	4	AllReduce	65536	{"number":4,"launch":1,"purpose":"Screen","round":0,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":65536,"candidate":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":65536},"repeats":3,"alone":false,"sampleMicros":3125}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":32768},"samplesUs":[]},"default":{"observed":{"algorithm":"RecursiveDoubling","protocol":"Simple","channels":1,"chunkBytes":65536},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	14	AllReduce	262144	{"number":14,"launch":1,"purpose":"Refine","round":6,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"Tree","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
a8a02357-b547-47d5-8fee-99cb71d451a8	15	AllReduce	262144	{"number":15,"launch":1,"purpose":"Refine","round":7,"group":{"nodes":2,"ranks":2,"stride":1},"collective":"AllReduce","bytes":262144,"candidate":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"repeats":5,"alone":false,"sampleMicros":10000}	Measured	{"result":"Measured","candidate":{"observed":{"algorithm":"ReduceBroadcast","protocol":"Simple","channels":1,"chunkBytes":512},"samplesUs":[]},"default":{"observed":{"algorithm":"Ring","protocol":"Simple","channels":1,"chunkBytes":131072},"samplesUs":[]}}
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


