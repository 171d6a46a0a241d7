BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE autotune_format (
	format INTEGER NOT NULL, 
	PRIMARY KEY (format)
);
INSERT INTO "autotune_format" VALUES(1);
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'scale-t1-d166a430d7f1-470b28a98d3b-0');
INSERT INTO "studies" VALUES(2,'linear-t1-32d7e702eb30-10e3906b3a3e-0');
INSERT INTO "studies" VALUES(3,'linear-t1-4911fe792f2f-10e3906b3a3e-0');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MINIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MINIMIZE',2,0);
INSERT INTO "study_directions" VALUES(3,'MINIMIZE',3,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'problem','{"entry": {"op": "scale.py:Scale", "size": 40, "factor": 2.0}, "threads": 1}');
INSERT INTO "study_user_attributes" VALUES(2,1,'claims','["a05802ec76fd", "598ab7847128"]');
INSERT INTO "study_user_attributes" VALUES(3,1,'leader','{"variant": {"error": 0}, "origin": "default", "seconds": 5.553436247588187e-08, "lag": 1.0, "ratio": 1.0, "move": {}, "failure": null}');
INSERT INTO "study_user_attributes" VALUES(4,1,'spent','0.4094143239999539');
INSERT INTO "study_user_attributes" VALUES(5,1,'peaks','{"flops": 100477266984.12485, "bandwidth": {"l1": 200212609853.26544, "l2": 99493648797.9433, "l3": 57262272611.3572, "memory": 13257838303.647196}, "capacity": {"l1": 32768, "l2": 524288, "l3": 33554432}, "integer_ops": 192995373472.9433}');
INSERT INTO "study_user_attributes" VALUES(6,1,'verdict','{"winner": {"error": 0}, "seconds": 4.31517066870785e-08, "default_seconds": 4.31517066870785e-08, "spread": 0.09574860464992738, "trials": 2}');
INSERT INTO "study_user_attributes" VALUES(7,2,'problem','{"entry": {"op": "linear", "m": 7, "n": 16, "k": 64, "residual": false, "dtype": "int8", "out_dtype": "int8"}, "threads": 1}');
INSERT INTO "study_user_attributes" VALUES(8,2,'claims','["a05802ec76fd", "95e50f957af6", "6930ceb4671e", "c5473cb205f5", "74f42d7ec8b7", "3918dd28a79f", "b9ca240e596b", "42ebd44f5d8f", "8d2f1e838ae6", "508d98b847b5", "8033ff506374", "7a2bedce4c03", "5753decda2a1"]');
INSERT INTO "study_user_attributes" VALUES(9,2,'leader','{"variant": {"cell": "quads", "bits": 256, "nv": 2, "mr": 5, "unroll": 2, "mc": 32}, "origin": "default", "seconds": 3.104140108238115e-07, "lag": 1.0, "ratio": 0.9589685460898393, "move": {}, "failure": null}');
INSERT INTO "study_user_attributes" VALUES(10,2,'spent','1.7130063999998129');
INSERT INTO "study_user_attributes" VALUES(11,2,'peaks','{"flops": 100477266984.12485, "bandwidth": {"l1": 200212609853.26544, "l2": 99493648797.9433, "l3": 57262272611.3572, "memory": 13257838303.647196}, "capacity": {"l1": 32768, "l2": 524288, "l3": 33554432}, "integer_ops": 192995373472.9433}');
INSERT INTO "study_user_attributes" VALUES(12,2,'verdict','{"winner": {"cell": "quads", "bits": 256, "nv": 2, "mr": 5, "unroll": 2, "mc": 32}, "seconds": 2.0786129438433672e-07, "default_seconds": 2.0786129438433672e-07, "spread": 0.05628368971306915, "trials": 13}');
INSERT INTO "study_user_attributes" VALUES(13,3,'problem','{"entry": {"op": "linear", "m": 7, "n": 16, "k": 64, "residual": false, "dtype": "uint8", "out_dtype": "uint8"}, "threads": 1}');
INSERT INTO "study_user_attributes" VALUES(14,3,'claims','["a05802ec76fd", "95e50f957af6", "6930ceb4671e", "c5473cb205f5", "508d98b847b5", "42ebd44f5d8f", "b9ca240e596b", "74f42d7ec8b7", "3918dd28a79f", "7a2bedce4c03", "8d2f1e838ae6", "5753decda2a1", "8033ff506374"]');
INSERT INTO "study_user_attributes" VALUES(15,3,'leader','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 4, "mc": 32}, "origin": "neighbour", "seconds": 2.0425790651359626e-07, "lag": 0.9543249456735944, "ratio": 0.9453556567301831, "move": {"mr": 6, "cell": "wide_pairs", "unroll": 4}, "failure": null}');
INSERT INTO "study_user_attributes" VALUES(16,3,'spent','1.5640952440003275');
INSERT INTO "study_user_attributes" VALUES(17,3,'peaks','{"flops": 100477266984.12485, "bandwidth": {"l1": 200212609853.26544, "l2": 99493648797.9433, "l3": 57262272611.3572, "memory": 13257838303.647196}, "capacity": {"l1": 32768, "l2": 524288, "l3": 33554432}, "integer_ops": 192995373472.9433}');
INSERT INTO "study_user_attributes" VALUES(18,3,'verdict','{"winner": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 4, "mc": 32}, "seconds": 2.0243832600683383e-07, "default_seconds": 2.1361107926735297e-07, "spread": 0.0339052896343533, "trials": 13}');
INSERT INTO "study_user_attributes" VALUES(19,1,'converged','true');
INSERT INTO "study_user_attributes" VALUES(20,2,'converged','true');
INSERT INTO "study_user_attributes" VALUES(21,3,'improved_at','12');
INSERT INTO "study_user_attributes" VALUES(22,3,'converged','true');
INSERT INTO "study_user_attributes" VALUES(23,1,'completed_budget','6.0');
INSERT INTO "study_user_attributes" VALUES(24,2,'completed_budget','6.0');
INSERT INTO "study_user_attributes" VALUES(25,3,'completed_budget','6.0');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'trial','{"variant": {"error": 0}, "origin": "default", "seconds": 5.553436247588187e-08, "lag": 1.0, "ratio": 1.0, "move": {}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(2,2,'trial','{"variant": {"cell": "quads", "bits": 256, "nv": 2, "mr": 5, "unroll": 2, "mc": 32}, "origin": "default", "seconds": 3.104140108238115e-07, "lag": 1.0, "ratio": 1.0, "move": {}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(3,3,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 5, "unroll": 2, "mc": 32}, "origin": "favourite", "seconds": 2.1209433551172788e-07, "lag": 0.987932512884011, "ratio": 0.987932512884011, "move": {"cell": "wide_pairs"}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(4,4,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 2, "mc": 32}, "origin": "favourite", "seconds": 2.1111672657770197e-07, "lag": 0.9726409671433882, "ratio": 0.9726409671433882, "move": {"mr": 6, "cell": "pairs"}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(5,5,'trial','{"variant": {"cell": "quads", "bits": 256, "nv": 2, "mr": 5, "unroll": 4, "mc": 32}, "origin": "favourite", "seconds": 2.1157434180404915e-07, "lag": 0.9431218730418515, "ratio": 0.9431218730418515, "move": {"unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(6,6,'trial','{"variant": {"cell": "quads", "bits": 256, "nv": 2, "mr": 5, "unroll": 2, "mc": 32}, "origin": "default", "seconds": 2.824563721442323e-07, "lag": 1.0, "ratio": 1.0, "move": {}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(7,7,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 5, "unroll": 2, "mc": 32}, "origin": "favourite", "seconds": 2.1515627994581327e-07, "lag": 0.9961898020298012, "ratio": 0.9961898020298012, "move": {"cell": "wide_pairs"}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(8,8,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 2, "mc": 32}, "origin": "favourite", "seconds": 2.1472059055921637e-07, "lag": 0.9960149730237977, "ratio": 0.9960149730237977, "move": {"mr": 6, "cell": "pairs"}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(9,9,'trial','{"variant": {"cell": "quads", "bits": 256, "nv": 2, "mr": 5, "unroll": 4, "mc": 32}, "origin": "favourite", "seconds": 2.1313238893112647e-07, "lag": 1.0023424490035797, "ratio": 1.0023424490035797, "move": {"unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(10,10,'trial','{"variant": {"error": 1}, "origin": "neighbour", "seconds": 0.0, "lag": 1.0, "ratio": 1.0, "move": {}, "failure": {"cause": "wrong", "detail": "40 of 40 values are wrong; at [0] it gave 3.23524404, expected 2.23524404"}}');
INSERT INTO "trial_user_attributes" VALUES(11,11,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 4, "mc": 32}, "origin": "neighbour", "seconds": 2.3698822469517198e-07, "lag": 1.0277825096153543, "ratio": 0.9873622395612999, "move": {"mr": 6, "cell": "pairs", "unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(12,12,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 5, "unroll": 4, "mc": 32}, "origin": "neighbour", "seconds": 2.2017544902580476e-07, "lag": 0.9367691100283382, "ratio": 0.8999281830312321, "move": {"unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(13,13,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 2, "mr": 5, "unroll": 4, "mc": 32}, "origin": "neighbour", "seconds": 2.151968822563157e-07, "lag": 1.013140666012403, "ratio": 0.97329622524809, "move": {"cell": "pairs", "unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(14,14,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 2, "mc": 32}, "origin": "neighbour", "seconds": 2.1078442002683295e-07, "lag": 0.9851785797929181, "ratio": 0.9464338221480322, "move": {"mr": 6}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(15,15,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 4, "mc": 32}, "origin": "neighbour", "seconds": 2.2822689782881218e-07, "lag": 1.0354836823916707, "ratio": 0.994760543315776, "move": {"mr": 6, "unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(16,16,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 2, "mr": 5, "unroll": 2, "mc": 32}, "origin": "neighbour", "seconds": 2.1674535587557866e-07, "lag": 1.0035002050368715, "ratio": 0.9640349009405121, "move": {"cell": "pairs"}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(17,17,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 1, "mr": 8, "unroll": 2, "mc": 32}, "origin": "neighbour", "seconds": 2.533795969595638e-07, "lag": 1.1578999926059022, "ratio": 1.1123625078181585, "move": {"nv": 1, "mr": 8}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(18,18,'trial','{"variant": {"cell": "quads", "bits": 256, "nv": 1, "mr": 8, "unroll": 2, "mc": 32}, "origin": "neighbour", "seconds": 2.190089304257642e-07, "lag": 0.9976954915038091, "ratio": 0.9584584731453347, "move": {"cell": "quads", "nv": 1, "mr": 8}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(19,19,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 1, "mr": 8, "unroll": 2, "mc": 32}, "origin": "neighbour", "seconds": 3.756036677371189e-07, "lag": 1.1266398995662477, "ratio": 1.0823318007534128, "move": {"nv": 1, "cell": "pairs", "mr": 8}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(20,20,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 2, "mr": 5, "unroll": 2, "mc": 32}, "origin": "neighbour", "seconds": 2.1589571892761275e-07, "lag": 0.9967445573468984, "ratio": 0.9967445573468984, "move": {"cell": "pairs"}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(21,21,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 2, "mc": 32}, "origin": "neighbour", "seconds": 2.1270210939402172e-07, "lag": 0.9936023425280817, "ratio": 0.9936023425280817, "move": {"mr": 6, "cell": "wide_pairs"}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(22,22,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 2, "mr": 5, "unroll": 4, "mc": 32}, "origin": "neighbour", "seconds": 2.1090712781460562e-07, "lag": 0.9923398628707643, "ratio": 0.9923398628707643, "move": {"cell": "pairs", "unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(23,23,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 4, "mc": 32}, "origin": "tpe", "seconds": 2.1041852889835248e-07, "lag": 0.9887321041519221, "ratio": 0.9887321041519221, "move": {"mr": 6, "cell": "pairs", "unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(24,24,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 5, "unroll": 4, "mc": 32}, "origin": "neighbour", "seconds": 2.0565536035449235e-07, "lag": 0.9519363608656549, "ratio": 0.9519363608656549, "move": {"cell": "wide_pairs", "unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(25,25,'trial','{"variant": {"cell": "quads", "bits": 256, "nv": 1, "mr": 8, "unroll": 2, "mc": 32}, "origin": "neighbour", "seconds": 2.1157019625909259e-07, "lag": 0.9725033902562356, "ratio": 0.9725033902562356, "move": {"nv": 1, "mr": 8}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(26,26,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 2, "mr": 6, "unroll": 4, "mc": 32}, "origin": "neighbour", "seconds": 2.0425790651359626e-07, "lag": 0.9543249456735944, "ratio": 0.9543249456735944, "move": {"mr": 6, "cell": "wide_pairs", "unroll": 4}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(27,27,'trial','{"variant": {"cell": "pairs", "bits": 256, "nv": 1, "mr": 8, "unroll": 2, "mc": 32}, "origin": "tpe", "seconds": 2.4316577795553867e-07, "lag": 1.1297675487349697, "ratio": 1.1297675487349697, "move": {"nv": 1, "cell": "pairs", "mr": 8}, "failure": null}');
INSERT INTO "trial_user_attributes" VALUES(28,28,'trial','{"variant": {"cell": "wide_pairs", "bits": 256, "nv": 1, "mr": 8, "unroll": 2, "mc": 32}, "origin": "neighbour", "seconds": 2.581796097309731e-07, "lag": 1.1723336212692095, "ratio": 1.1159870011514663, "move": {"nv": 1, "unroll": 2, "mr": 8}, "failure": null}');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,1.0,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,1.0,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,0.987932512884011,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,9.72640967143388213145e-01,'FINITE');
INSERT INTO "trial_values" VALUES(5,5,0,9.4312187304185146619e-01,'FINITE');
INSERT INTO "trial_values" VALUES(6,6,0,1.0,'FINITE');
INSERT INTO "trial_values" VALUES(7,7,0,9.96189802029801230176e-01,'FINITE');
INSERT INTO "trial_values" VALUES(8,8,0,9.96014973023797711704e-01,'FINITE');
INSERT INTO "trial_values" VALUES(9,9,0,1.0023424490035797163e+00,'FINITE');
INSERT INTO "trial_values" VALUES(10,11,0,9.87362239561299870338e-01,'FINITE');
INSERT INTO "trial_values" VALUES(11,12,0,8.99928183031232120647e-01,'FINITE');
INSERT INTO "trial_values" VALUES(12,13,0,0.97329622524809,'FINITE');
INSERT INTO "trial_values" VALUES(13,14,0,9.46433822148032177778e-01,'FINITE');
INSERT INTO "trial_values" VALUES(14,15,0,0.994760543315776,'FINITE');
INSERT INTO "trial_values" VALUES(15,16,0,9.64034900940512140543e-01,'FINITE');
INSERT INTO "trial_values" VALUES(16,17,0,1.11236250781815848576e+00,'FINITE');
INSERT INTO "trial_values" VALUES(17,18,0,9.58458473145334721721e-01,'FINITE');
INSERT INTO "trial_values" VALUES(18,19,0,1.08233180075341284265e+00,'FINITE');
INSERT INTO "trial_values" VALUES(19,20,0,9.96744557346898374383e-01,'FINITE');
INSERT INTO "trial_values" VALUES(20,21,0,9.93602342528081661221e-01,'FINITE');
INSERT INTO "trial_values" VALUES(21,22,0,9.92339862870764255475e-01,'FINITE');
INSERT INTO "trial_values" VALUES(22,23,0,9.88732104151922142065e-01,'FINITE');
INSERT INTO "trial_values" VALUES(23,24,0,9.5193636086565491805e-01,'FINITE');
INSERT INTO "trial_values" VALUES(24,25,0,9.72503390256235555888e-01,'FINITE');
INSERT INTO "trial_values" VALUES(25,26,0,9.54324945673594382533e-01,'FINITE');
INSERT INTO "trial_values" VALUES(26,27,0,1.12976754873496965103e+00,'FINITE');
INSERT INTO "trial_values" VALUES(27,28,0,1.11598700115146631794e+00,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-25 12:37:56.260434','2026-12-25 12:37:56.260434');
INSERT INTO "trials" VALUES(2,0,2,'COMPLETE','2026-12-25 12:37:56.888633','2026-12-25 12:37:56.888633');
INSERT INTO "trials" VALUES(3,1,2,'COMPLETE','2026-12-25 12:37:56.995643','2026-12-25 12:37:56.995643');
INSERT INTO "trials" VALUES(4,2,2,'COMPLETE','2026-12-25 12:37:57.020665','2026-12-25 12:37:57.020665');
INSERT INTO "trials" VALUES(5,3,2,'COMPLETE','2026-12-25 12:37:57.048723','2026-12-25 12:37:57.048723');
INSERT INTO "trials" VALUES(6,0,3,'COMPLETE','2026-12-25 12:37:57.484078','2026-12-25 12:37:57.484078');
INSERT INTO "trials" VALUES(7,1,3,'COMPLETE','2026-12-25 12:37:57.550566','2026-12-25 12:37:57.550566');
INSERT INTO "trials" VALUES(8,2,3,'COMPLETE','2026-12-25 12:37:57.577737','2026-12-25 12:37:57.577737');
INSERT INTO "trials" VALUES(9,3,3,'COMPLETE','2026-12-25 12:37:57.608659','2026-12-25 12:37:57.608659');
INSERT INTO "trials" VALUES(10,1,1,'PRUNED','2026-12-25 12:37:57.852935','2026-12-25 12:37:57.852935');
INSERT INTO "trials" VALUES(11,4,2,'COMPLETE','2026-12-25 12:37:58.288237','2026-12-25 12:37:58.288237');
INSERT INTO "trials" VALUES(12,5,2,'COMPLETE','2026-12-25 12:37:58.312711','2026-12-25 12:37:58.312711');
INSERT INTO "trials" VALUES(13,6,2,'COMPLETE','2026-12-25 12:37:58.334321','2026-12-25 12:37:58.334321');
INSERT INTO "trials" VALUES(14,7,2,'COMPLETE','2026-12-25 12:37:58.364697','2026-12-25 12:37:58.364697');
INSERT INTO "trials" VALUES(15,8,2,'COMPLETE','2026-12-25 12:37:58.601151','2026-12-25 12:37:58.601151');
INSERT INTO "trials" VALUES(16,9,2,'COMPLETE','2026-12-25 12:37:58.632645','2026-12-25 12:37:58.632645');
INSERT INTO "trials" VALUES(17,10,2,'COMPLETE','2026-12-25 12:37:58.660763','2026-12-25 12:37:58.660763');
INSERT INTO "trials" VALUES(18,11,2,'COMPLETE','2026-12-25 12:37:58.685481','2026-12-25 12:37:58.685481');
INSERT INTO "trials" VALUES(19,12,2,'COMPLETE','2026-12-25 12:37:58.803822','2026-12-25 12:37:58.803822');
INSERT INTO "trials" VALUES(20,4,3,'COMPLETE','2026-12-25 12:37:59.475891','2026-12-25 12:37:59.475891');
INSERT INTO "trials" VALUES(21,5,3,'COMPLETE','2026-12-25 12:37:59.500742','2026-12-25 12:37:59.500742');
INSERT INTO "trials" VALUES(22,6,3,'COMPLETE','2026-12-25 12:37:59.525114','2026-12-25 12:37:59.525114');
INSERT INTO "trials" VALUES(23,7,3,'COMPLETE','2026-12-25 12:37:59.560745','2026-12-25 12:37:59.560745');
INSERT INTO "trials" VALUES(24,8,3,'COMPLETE','2026-12-25 12:37:59.858885','2026-12-25 12:37:59.858885');
INSERT INTO "trials" VALUES(25,9,3,'COMPLETE','2026-12-25 12:37:59.873415','2026-12-25 12:37:59.873415');
INSERT INTO "trials" VALUES(26,10,3,'COMPLETE','2026-12-25 12:37:59.893062','2026-12-25 12:37:59.893062');
INSERT INTO "trials" VALUES(27,11,3,'COMPLETE','2026-12-25 12:37:59.906923','2026-12-25 12:37:59.906923');
INSERT INTO "trials" VALUES(28,12,3,'COMPLETE','2026-12-25 12:38:00.054175','2026-12-25 12:38:00.054175');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
